"""`gobblers train`."""

import dataclasses
import warnings
from typing import Annotated

from gobblers._base import GobblersError, command_line, flag_of, notice
from gobblers._cli.command import Code, Command, File, Folder, Spec
from gobblers.training._learning import as_recipe
from gobblers.training._runs import (
    PRESETS,
    NothingLearnedWarning,
    RunFolder,
    Settings,
    UnfinishedRunWarning,
    differences,
    fixed_differences,
    read_config,
    train,
    usual_preset,
)


class Train(Command):
    """Train a net by self-play. Flags override --config, and that the preset or a resumed run."""

    out: Folder
    """The run's folder: new or empty, unless the run is resumed."""
    config: File | None = None
    """Settings in a TOML file: its keys and tables are the flags below and their groups."""
    init: Spec | None = None
    """Start from this checkpoint's, tier's or run's weights and shape (a warm start), without the
    early phase of --selfplay.blunder-iterations."""
    model: Code | None = None
    """Train the torch module that this callable returns, instead of our net."""
    recipe: Annotated[str | None, "py:MODULE"] = None
    """Train with whichever of model, loss, optimiser and schedule this module or file defines."""
    resume: bool = False
    """Continue the run in --out."""
    auto_resume: bool = False
    """Continue it if there is one, and else start it: for a job that may be requeued."""
    changes: Annotated[dict, Settings]  # type: ignore[type-arg]

    def _resumes(self) -> bool:
        return RunFolder(self.out).has_results() if self.auto_resume else self.resume

    def _settings(self, has_net: bool = False) -> Settings:
        config, flags = read_config(self.config) if self.config else None, dict(self.changes)
        preset, folder = flags.pop("preset", config and config.preset), RunFolder(self.out)
        named = [*flags, *(config.changes if config else ())]
        if has_net and any(key.partition(".")[0] == "net" for key in named):
            raise GobblersError(
                "--init and --model bring their own net; leave out the --net flags or table"
            )

        def over(base: Settings) -> Settings:
            return (config.over(base) if config else base).override(flags)

        if not self._resumes() or (preset and not folder.has_results()):
            return over(PRESETS[preset or usual_preset(over(Settings()))])
        stored = folder.read_stored()
        if preset not in {None, stored.settings.preset}:
            asked = stored.meant_by(over(PRESETS[preset]))
            asked = dataclasses.replace(asked, net=stored.settings.net) if self.init else asked
            if fixed := fixed_differences(stored.settings, asked):
                own = set(
                    map(flag_of, differences(PRESETS[stored.settings.preset], PRESETS[preset]))
                )
                flag = min(fixed, key=lambda flag: flag not in own)
                raise GobblersError(
                    f"a resumed run keeps its settings, and the preset {preset} would change {flag}"
                )
        return over(stored.settings)

    def main(self) -> None:
        recipe = as_recipe(self.recipe, self.model)
        settings = self._settings(has_net=bool(self.init) or recipe.model is not None)
        own = {"--model": self.model, "--recipe": self.recipe}
        code = [word for flag, name in own.items() if name for word in (flag, name)]
        with warnings.catch_warnings(action="error", category=UnfinishedRunWarning):
            warnings.simplefilter("error", NothingLearnedWarning)
            try:
                train(
                    self.out, settings, resume=self._resumes(), init=self.init, **recipe._asdict()
                )
            except NothingLearnedWarning as warning:
                raise GobblersError(str(warning)) from None
            except UnfinishedRunWarning:
                again = command_line("gobblers", "train", "--out", self.out, "--resume", *code)
                notice(f"Continue it: {again}")
        if (latest := RunFolder(self.out).latest).exists():
            model = (
                [] if recipe.model is None else ["--model", self.model or f"{self.recipe}:model"]
            )
            for verb, command in (("Examine", ["evaluate"]), ("Play", ["play", "--player"])):
                line = command_line("gobblers", *command, latest, *model)
                notice(f"{verb} the newest net: {line}")
