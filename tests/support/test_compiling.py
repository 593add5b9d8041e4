import logging

import numba

from gobblers.support import compiling


def test_a_large_kernel_shows_rising_progress_and_a_compiled_one_shows_none(monkeypatch, caplog):
    monkeypatch.setattr(compiling, "_LEAST_KERNELS", 3)
    monkeypatch.setattr(compiling, "_SECONDS_BETWEEN_LINES", 0)
    scope = {"njit": numba.njit}
    exec(
        "one = njit(lambda x: x + 1); two = njit(lambda x: one(x) * 2)\n"
        "@njit\ndef three(x): return two(x) - 3",
        scope,
    )
    with caplog.at_level(logging.INFO, "gobblers"), compiling.showing_compilation():
        assert scope["three"](1) == 1
        assert scope["three"](2) == 3
    assert "compiles some kernels" in caplog.messages[0]
    assert [line.split()[1:3] for line in caplog.messages[1:]] == [
        ["three", "17%"],
        ["three", "50%"],
        ["three", "100%"],
    ]
