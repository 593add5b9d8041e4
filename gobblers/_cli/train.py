"""`gobblers train`."""

import argparse
import dataclasses
import shlex
from pathlib import Path
from typing import Annotated

import tyro

from gobblers._base import GobblersError, notice, quote
from gobblers._cli.options import parse
from gobblers.training._runs import PRESETS, RunFolder, Settings, train


@dataclasses.dataclass
class Options:
    """Train a net by self-play. Flags override the preset, or the settings of a resumed run."""

    out: Annotated[Path, tyro.conf.arg(metavar="DIR")]
    """The run's folder: new or empty, unless the run is resumed."""
    preset: Annotated[str, tyro.conf.arg(metavar="{" + ",".join(PRESETS) + "}")]
    """The settings that a new run starts from."""
    resume: tyro.conf.FlagCreatePairsOff[bool]
    """Continue the run in --out."""
    settings: Annotated[Settings, tyro.conf.arg(name="")]


def _peek(arguments: list[str]) -> argparse.Namespace:
    """The flags that decide what the others default to."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for flag in ("--out", "--preset", "--minutes", "--iterations"):
        parser.add_argument(flag, nargs="?")
    parser.add_argument("--resume", nargs="?", const=True)
    return parser.parse_known_args(arguments)[0]


def main(arguments: list[str]) -> None:
    """Run the command."""
    first = _peek(arguments)
    preset = (first.preset or "default").strip().lower()
    if preset not in PRESETS:
        raise GobblersError(f"unknown preset {quote(preset)}; use {', '.join(PRESETS)}")
    base = PRESETS[preset]
    if first.resume and first.out:
        base = RunFolder(first.out).read_settings()
    if first.minutes and first.iterations:
        raise GobblersError("give the budget in --minutes or in --iterations, not both")
    if first.minutes:
        base = dataclasses.replace(base, iterations=None)
    options = parse(Options, "train", arguments, Options(tyro.MISSING, preset, False, base))
    latest = train(options.out, options.settings, resume=options.resume)
    if latest.exists():
        notice(f"Play the newest net: gobblers play --player {shlex.quote(str(latest))}")
