import pytest

from gobblers.training.curves import Curves


@pytest.fixture(autouse=True)
def unscored(monkeypatch):
    """Scoring the snapshots takes most of a short run's time, and these tests do not read it."""
    monkeypatch.setattr(Curves, "strength", lambda *_, **__: {})
