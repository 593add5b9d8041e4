"""`gobblers export`."""

import dataclasses
from pathlib import Path
from typing import Annotated

import tyro

from gobblers._base import GobblersError, check_output, notice, quote
from gobblers._cli.options import LadderFile, ModelName, parse
from gobblers.agents._nets import export_onnx
from gobblers.agents._players import NetPlayer, load_player


@dataclasses.dataclass
class Options:
    """Write a net for other runtimes. It maps `observations` [N, 61] to `logits` and `values`."""

    player: Annotated[str, tyro.conf.Positional, tyro.conf.arg(metavar="SPEC")]
    """champion, tier:N, a checkpoint's path, or py:MODULE:NAME for a torch module."""
    onnx: Annotated[Path, tyro.conf.arg(metavar="FILE")]
    """The file to write."""
    ladder: LadderFile = None
    model: ModelName = None


def main(arguments: list[str]) -> None:
    """Run the command."""
    options = parse(Options, "export", arguments)
    check_output(options.onnx, ".onnx")
    player = load_player(options.player, ladder=options.ladder, model=options.model)
    if not isinstance(player, NetPlayer):
        raise GobblersError(f"{quote(options.player)} has no net to export")
    export_onnx(player.checkpoint, options.onnx)
    notice(f"Wrote {options.onnx}")
