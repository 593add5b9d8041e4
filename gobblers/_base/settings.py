"""Checking settings."""

from gobblers._base.errors import GobblersError, quote


def check_ranges(settings: object, **ranges: tuple[float, float]) -> None:
    """Refuse a field that lies outside its range."""
    for name, (lowest, highest) in ranges.items():
        value = getattr(settings, name)
        if value is not None and not lowest <= value <= highest:  # NaN is in no range
            flag = name.replace("_", "-")
            raise GobblersError(f"{flag} must be {lowest:,} to {highest:,}, not {quote(value)}")
