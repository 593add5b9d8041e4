"""`gobblers doctor`."""

import dataclasses
from typing import Annotated

import tyro

from gobblers._base import notice, printable
from gobblers._cli.options import Json, parse
from gobblers._cli.tables import print_json, print_table


@dataclasses.dataclass
class Options:
    """Show the versions and devices, check each self-play engine, and measure its speed."""

    device: Annotated[str, tyro.conf.arg(metavar="cuda:N")] = "auto"
    """The GPU to check; by default the first."""
    json: tyro.conf.FlagCreatePairsOff[Json] = False


def main(arguments: list[str]) -> None:
    """Run the command. A missing GPU is a finding, and no failure."""
    options = parse(Options, "doctor", arguments)
    from gobblers.training._experiments import examine_machine  # noqa: PLC0415 - loads torch

    notice("Checking the engines; this takes up to a minute or so.")
    found = examine_machine(options.device)
    if options.json:
        print_json({"version": 1, **found})
        return
    print_table(
        "Versions", ("Package", "Version"), [(k, v or "none") for k, v in found["versions"].items()]
    )
    print_table("Devices", ("Device", "Is"), found["devices"].items())
    rows = [
        (
            *(f.engine, f.device, "works" if f.works else "UNAVAILABLE", f.check),
            f"{f.simulations_per_second:,.0f} (preset {f.preset})" if f.works else "",
        )
        for f in found["engines"]
    ]
    print_table("Engines", ("Engine", "On", "", "Check", "Simulations/s"), rows)
    for finding in found["engines"]:
        if finding.log:
            print(*map(printable, finding.log.splitlines()), sep="\n")
        if finding.remedy:
            print(f"To use {finding.device}: {finding.remedy}")
