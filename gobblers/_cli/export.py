"""`gobblers export`."""

import dataclasses
from pathlib import Path
from typing import Annotated

import tyro

from gobblers._base import GobblersError, notice, quote, quote_path, require_extra
from gobblers._cli.options import LadderFile, parse
from gobblers.agents._players import NetPlayer, load_player


@dataclasses.dataclass
class Options:
    """Write a net for other runtimes. It maps `observations` [N, 61] to `logits` and `values`."""

    player: Annotated[str, tyro.conf.Positional, tyro.conf.arg(metavar="SPEC")]
    """champion, tier:N or a checkpoint's path."""
    onnx: Annotated[Path, tyro.conf.arg(metavar="FILE")]
    """The file to write."""
    ladder: LadderFile = None


def main(arguments: list[str]) -> None:
    """Run the command."""
    options = parse(Options, "export", arguments)
    player = load_player(options.player, ladder=options.ladder)
    if not isinstance(player, NetPlayer):
        raise GobblersError(f"{quote(options.player)} has no net to export")
    if options.onnx.exists() and options.onnx.suffix.lower() != ".onnx":
        raise GobblersError(f"{quote_path(options.onnx)} exists and is no .onnx file; it is kept")
    require_extra("export", "onnx", "onnxscript")
    from gobblers.agents._nets import export_onnx  # noqa: PLC0415 - an extra

    export_onnx(player.checkpoint, options.onnx)
    notice(f"Wrote {options.onnx}")
