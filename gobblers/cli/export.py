"""`gobblers export`: a net as an ONNX file, or the streak game as a static site."""

from pathlib import Path

from gobblers.agents import Ladder, NetPlayer, load_player
from gobblers.agents.onnx import export_onnx
from gobblers.cli.flags import File, Folder, Spec, WithNets, positional
from gobblers.play.setup import with_shipped
from gobblers.play.site import export_site
from gobblers.support.errors import GobblersError, command_line, log, quote
from gobblers.support.files import check_output


class Export(WithNets):
    """Write a net for other runtimes, or the streak game as a static site."""

    player: Spec | None = positional(None)
    """The player whose net --onnx writes."""
    onnx: File | None = None
    """Write the player's net to this file. It maps `observations` to `logits` and `values`."""
    web: Folder | None = None
    """Write the site into this folder: with both shipped ladders, or your own from --ladder."""

    def run(self) -> None:
        """Write the net or the site, whichever the flags ask for."""
        if self.player is not None and self.onnx and not self.web:
            self._write_net(self.player, self.onnx)
        elif self.web and self.player is None and not self.onnx:
            self._write_site(self.web)
        else:
            raise GobblersError("give either SPEC --onnx FILE, or --web DIR with no SPEC")

    def _write_net(self, spec: str, file: Path) -> None:
        check_output(file, ".onnx")
        player = load_player(spec, ladder=self.ladder, model=self.model)
        if not isinstance(player, NetPlayer):
            raise GobblersError(f"{quote(spec)} has no net to export")
        export_onnx(player.checkpoint, file)
        log.info(f"Wrote {file}")
        if spec.strip().lower().startswith("tier:"):
            log.info("It is the net alone, which plays unlike the tier. --web writes tiers.")

    def _write_site(self, folder: Path) -> None:
        ladder = Ladder.load(self.ladder, model=self.model)
        is_shipped = bool(ladder.name)
        export_site(with_shipped(ladder) if is_shipped else {"custom": ladder}, folder)
        serve = command_line("python", "-m", "http.server", "-d", folder)
        log.info(f"Wrote {folder}. Put it on any file host, or try it with: {serve}")
