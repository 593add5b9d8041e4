"""A three-minute run that is killed three times: what it loses, and how strong it ends."""

import contextlib
import subprocess
import tempfile
from pathlib import Path

from benchmarks.machine import GOBBLERS, print_results, run_gobblers
from gobblers.agents import load_player
from gobblers.training import read_curves
from gobblers.training.evaluation import exam

LIFETIMES = (19, 47, 62)  # seconds from each launch to its SIGKILL
MISTAKE_LIMIT, LOSS_LIMIT = 0.02, 30


def main() -> None:
    """What a kill loses is the launch's lifetime less the training time that it added, so it
    includes starting up."""
    with tempfile.TemporaryDirectory() as folder:
        flags, kept, lost = ["--minutes", "3"], 0.0, []
        for lifetime in LIFETIMES:
            command = [*GOBBLERS, "train", "--out", folder, *flags]
            with contextlib.suppress(subprocess.TimeoutExpired):
                subprocess.run(command, timeout=lifetime, check=True)
            trained = read_curves(folder).get("seconds/trained")
            before, kept = kept, 0.0 if trained is None else float(trained[1][-1])
            flags = ["--resume"]
            lost.append(lifetime - (kept - before))
        run_gobblers("train", "--out", folder, *flags)
        seconds = float(read_curves(folder)["seconds/trained"][1][-1])
        mistakes = exam(load_player(Path(folder), 32), seed=1000, baseline=False).mistakes.rate
    shares = {"mistakes": mistakes / MISTAKE_LIMIT, "seconds_lost": max(lost) / LOSS_LIMIT}
    measured = {"mistakes": mistakes, "seconds_lost": lost, "seconds_trained": seconds}
    print_results({"share_of_limit": shares, **measured})


if __name__ == "__main__":
    main()
