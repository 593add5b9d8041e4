"""`gobblers export`: a net as an ONNX file, the streak game as a static site, or test vectors."""

from pathlib import Path

from gobblers.agents import Ladder, NetPlayer, load_player
from gobblers.agents.ladder import net_file_of
from gobblers.agents.net_specs import tier_named
from gobblers.agents.onnx import export_onnx
from gobblers.cli.flags import File, Folder, Spec, WithNets, positional
from gobblers.env.logs import begins_with_a_round
from gobblers.play.setup import with_shipped
from gobblers.play.site_folder import export_site
from gobblers.play.vectors import export_vectors
from gobblers.support.errors import GobblersError, command_line, log, quote
from gobblers.support.files import check_output


class Export(WithNets):
    """Write a net for other runtimes, the streak game as a static site, or tests for a port.

    Example: `gobblers export --web site`

    Usual flags: --web writes the game as a site, with --ladder for your own tiers, and --onnx
    writes a net.
    """

    player: Spec | None = positional(None)
    """The player whose net --onnx writes."""
    onnx: File | None = None
    """Write the player's net to this file. It maps `observations` to `logits` and `values`."""
    web: Folder | None = None
    """Write the site into this folder. It offers both shipped ladders, and begins with the one
    that --ladder names; or it offers only your own from --ladder."""
    vectors: File | None = None
    """Write positions with each tier's probabilities to this .jsonl file, to test a port of
    --ladder to another language."""

    def run(self) -> None:
        """Write the net, or the site and the vectors, whichever the flags ask for."""
        wants_ladder = self.web or self.vectors
        if self.player is not None and self.onnx and not wants_ladder:
            self._write_net(self.player, self.onnx)
            return
        if not wants_ladder or self.player is not None or self.onnx:
            raise GobblersError(
                "give either SPEC --onnx FILE, or --web DIR or --vectors FILE with no SPEC"
            )
        ladder = Ladder.load(self.ladder, model=self.model)
        if self.web:
            self._write_site(ladder, self.web)
        if self.vectors:
            export_vectors(ladder, _checked_for_vectors(self.vectors))
            log.info(f"Wrote {self.vectors}")

    def _write_net(self, spec: str, file: Path) -> None:
        check_output(file, ".onnx")
        player = load_player(spec, ladder=self.ladder, model=self.model)
        if not isinstance(player, NetPlayer):
            raise GobblersError(f"{quote(spec)} has no net to export")
        if (number := tier_named(spec)) is not None:
            net = command_line(net_file_of(self.ladder, number))
            raise GobblersError(
                f"an ONNX file holds a net alone, which plays far better than tier {number}; "
                f"--web DIR exports the tiers as they play, and this one's net is {net}"
            )
        export_onnx(player.checkpoint, file)
        log.info(f"Wrote {file}")

    def _write_site(self, ladder: Ladder, folder: Path) -> None:
        is_shipped = bool(ladder.name)
        export_site(with_shipped(ladder) if is_shipped else {"custom": ladder}, folder)
        serve = command_line("python", "-m", "http.server", "-d", folder)
        log.info(f"Wrote {folder}. Put it on any file host, or try it with: {serve}")


def _checked_for_vectors(file: Path) -> Path:
    """Refuse a file that cannot be written, and a log of rounds, which has the same suffix."""
    check_output(file, ".jsonl")
    if begins_with_a_round(file):
        raise GobblersError(f"{quote(file)} is a log of rounds; it is kept")
    return file
