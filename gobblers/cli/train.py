"""`gobblers train`: one run of self-play, with a flag for every setting."""

import warnings
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from gobblers.cli.flags import Code, File, Folder, Spec, flags_of
from gobblers.support.errors import GobblersError, command_line, log
from gobblers.support.settings import Group
from gobblers.training.config import Settings, merged, read_config
from gobblers.training.loop import NothingLearnedWarning, train
from gobblers.training.recipe import as_recipe

_Flags = flags_of(Settings())


class Train(Group):
    """Train a net by self-play.

    Example: `gobblers train --out runs/first --minutes 1`

    Usual flags: --out names the run's folder, --minutes its length and --preset its size. --resume
    goes on after a stop, and --model trains a net of your own.

    Flags override --config, which overrides the preset or the settings of a resumed run. The
    defaults shown here are those of the default preset.
    """

    out: Folder
    """The run's folder: new or empty, unless the run is resumed."""
    config: File | None = None
    """A TOML file of settings. Its keys and tables have the names of the flags below."""
    init: Spec | None = None
    """Start from this checkpoint's, tier's or run's weights and shape (a warm start)."""
    model: Code | None = None
    """Train the torch module that this callable returns, instead of our net."""
    recipe: Annotated[str | None, Parameter(metavar="py:FILE.py")] = None
    """Train with whichever of model, loss, optimiser and schedule this module or file defines."""
    resume: bool = False
    """Continue the run in --out, even if you have edited its model or recipe."""
    auto_resume: bool = False
    """Continue the run in --out if there is one, and else start it. This suits a requeued job, so
    it refuses a model or recipe that has been edited."""
    changes: Annotated[_Flags | None, Parameter(name="*")] = None  # type: ignore[valid-type]

    def run(self) -> None:
        """Train, and then say how to use the net, or after a stop how to go on."""
        recipe = as_recipe(self.recipe, self.model)
        has_model = recipe.model is not None
        from_file = read_config(self.config) if self.config else {}
        changes = merged(from_file, self.changes or {})
        shapes_the_net = any(path.startswith("net.") for path in changes)
        if shapes_the_net and (self.init or has_model):
            raise GobblersError("--init and --model bring their own net; leave out the --net flags")

        try:
            with warnings.catch_warnings(action="error", category=NothingLearnedWarning):
                newest = train(
                    self.out,
                    changes,
                    resume=self._resume_mode(),
                    init=self.init,
                    model=recipe.model,
                    loss=recipe.loss,
                    optimiser=recipe.optimiser,
                    schedule=recipe.schedule,
                    reraise=True,
                )
        except NothingLearnedWarning as warning:
            raise GobblersError(str(warning)) from None
        except KeyboardInterrupt as stop:
            if stop.args:  # only a run that had begun names the signal that stopped it
                self._say_how_to_continue()
            raise
        self._say_how_to_use(newest, has_model)

    def _resume_mode(self) -> bool | Literal["auto"]:
        """The two flags for resuming, as the one argument that `train` takes."""
        if self.resume:
            return True
        if self.auto_resume:
            return "auto"
        return False

    def _say_how_to_continue(self) -> None:
        code = []
        if self.model:
            code += ["--model", self.model]
        if self.recipe:
            code += ["--recipe", self.recipe]
        again = command_line("gobblers", "train", "--out", self.out, "--resume", *code)
        log.info(f"Continue it: {again}")

    def _say_how_to_use(self, net: Path, has_model: bool) -> None:
        code = []
        if has_model:
            code = ["--model", self.model or f"{self.recipe}:model"]
        examine = command_line("gobblers", "evaluate", net, *code)
        play = command_line("gobblers", "play", "--player", net, *code)
        log.info(f"Examine the newest net: {examine}")
        log.info(f"Play the newest net: {play}")
