import json
import re

import pytest
import torch


@pytest.mark.extended
def test_doctor_checks_each_engine_and_says_what_would_fix_a_missing_gpu(cli, monkeypatch):
    monkeypatch.setattr("gobblers.training.doctor._SECONDS", 0.01)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    found = json.loads(cli("doctor", "--json").out)
    assert found["versions"]["torch"] == torch.__version__
    engines = [(each["engine"], each["device"], each["works"]) for each in found["engines"]]
    assert engines == [
        ("threads", "cpu", True),
        ("device", "cpu", True),
        ("device", "cuda:0", False),
    ]
    assert all(each["simulations_per_second"] > 0 for each in found["engines"][:2])
    monkeypatch.setattr("gobblers.training.selfplay.device_check._AGREEMENT", 2)
    text = cli("doctor").out
    assert re.search("device +cpu +UNAVAILABLE .*agree", text)
    assert f"To use cuda:0: {found['engines'][2]['remedy']}" in text
