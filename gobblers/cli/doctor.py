"""`gobblers doctor`: what this machine has, and whether self-play works on it."""

from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from gobblers.cli.flags import Reporting
from gobblers.support.display import print_json, print_table
from gobblers.support.errors import log, printable

if TYPE_CHECKING:
    from gobblers.training.doctor import EngineCheck

JSON_VERSION = 1


class Doctor(Reporting):
    """Show the versions and devices, check each self-play engine, and measure its speed.

    Example: `gobblers doctor`

    Usual flags: --device picks one of several GPUs, and --json prints the report for a program.
    """

    device: Annotated[str, Parameter(metavar="cuda:N")] = "auto"
    """The GPU to check. If there is none, the report says so and the command still succeeds."""

    def run(self) -> None:
        """Examine the machine, and print what was found."""
        from gobblers.training import doctor  # noqa: PLC0415 - loads torch

        log.info("Checking the engines; this takes up to a minute or so.")
        found = doctor.examine_machine(self.device)
        if self.json:
            print_json({"version": JSON_VERSION, **found})
            return
        versions = [(package, version or "none") for package, version in found["versions"].items()]
        print_table("Versions", ("Package", "Version"), versions)
        print_table("Devices", ("Device", "Is"), found["devices"].items())
        _print_engines(found["engines"])


def _print_engines(checks: list["EngineCheck"]) -> None:
    """Print a row for each engine and graph, then the error and the remedy of each that failed."""
    rows = []
    for check in checks:
        if check.works:
            verdict = "works"
            speed = f"{check.simulations_per_second:,.0f} (preset {check.preset})"
        else:
            verdict = "UNAVAILABLE"
            speed = ""
        rows.append((check.engine, check.device, verdict, check.check, speed))
    print_table("Engines", ("Engine", "On", "", "Check", "Simulations/s"), rows)

    graphs = [
        (graph.step, check.device, "works" if graph.works else "FAILS", graph.check)
        for check in checks
        for graph in check.graphs
    ]
    print_table("CUDA graphs", ("Step", "On", "", "Check"), graphs)

    for check in checks:
        if check.log:
            for line in check.log.splitlines():
                print(printable(line))
        if check.remedy:
            print(f"To use {check.device}: {check.remedy}")
