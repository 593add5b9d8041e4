import pytest

from gobblers.training.curves import Curves


@pytest.fixture
def unscored(monkeypatch):
    """Scoring the snapshots takes most of a short run's time, and few tests read the scores."""
    monkeypatch.setattr(Curves, "strength", lambda *_, **__: {})
