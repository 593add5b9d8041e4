"""The game's dialogue in a terminal, or through a pipe: what each line of input does."""

import sys

import numpy as np

from gobblers.env.batch import legal_masks
from gobblers.env.notation import format_move, parse_move
from gobblers.play import migrations
from gobblers.play.console import Console
from gobblers.play.explain import hint, in_words, short_name
from gobblers.play.session import Session
from gobblers.play.setup import Setup
from gobblers.play.stored import StoredFile, terminal_run_file
from gobblers.play.terminal_review import ensure_table, show_review
from gobblers.play.texts import Message, RefusedError, cause_of, meaning
from gobblers.support.errors import GobblersError, quote


class Terminal:
    """The game on standard input and output, in one language. `play` runs it."""

    def __init__(self, setup: Setup, language: str) -> None:
        self._setup = setup
        self._session = Session(setup)
        is_typed = sys.stdin is not None and sys.stdin.isatty()
        self._console = Console(language, is_typed)
        # A replay or a script neither goes on with the saved run nor replaces it.
        self._run_file: StoredFile | None = None
        self._declined: Session | None = None  # the saved run, until a new one replaces it
        if is_typed and setup.seed is None:
            self._run_file = terminal_run_file(setup.run_key, setup.notices)

    def play(self) -> None:
        """Play until `quit`, the end of input or Ctrl-C. Every change is saved as it is made."""
        try:
            self._console.say(Message("welcome"))
            if self._run_file:
                self._offer_saved_run(self._run_file)
            if self._setup.practice:
                self._console.say(Message("practice_note"))
            self._show()
            while True:
                self._turn()
        except (EOFError, KeyboardInterrupt):
            print()
        self._say_goodbye()

    def _offer_saved_run(self, run_file: StoredFile) -> None:
        """Ask whether to go on with the run that was left unfinished, if there is one."""
        former_files = migrations.former_run_files(self._setup.run_key, self._setup.notices)
        for file in (run_file, *former_files):
            with file.noting_failure():
                saved = file.read(lambda stored: Session.restore(self._setup, stored))
                if not saved or not saved.at_stake:
                    continue
                if self._wants_to_go_on(saved):
                    self._session = saved
                else:
                    self._declined = saved
                if file in former_files:
                    migrations.move_run(saved.stored(), source=file, target=run_file)
                return

    def _wants_to_go_on(self, saved: Session) -> bool:
        key = "go_on_streak" if saved.ladder else "go_on_rounds"
        answer = self._console.ask("prompt_no", Message(key, **saved.figures()))
        return meaning(answer) not in {"no", "new"}  # a bare "n" stands for "new"

    def _say_goodbye(self) -> None:
        """Say how the game stands, and which flags would replay it."""
        session = self._session
        for best in self._setup.bests.values():
            best.refresh()  # which saves one that could not be saved earlier
        flags = f"--seed {session.seed}"
        if session.ladder != self._setup.first_ladder:
            flags += f" --ladder {session.ladder}"
        key = "goodbye" if session.ladder else "replay"
        self._console.say(Message(key, flags=flags, **session.figures()))

    def _show(self) -> None:
        """Show the board with its figures, and say what has just happened."""
        console = self._console
        panel = [
            console.text("figure", label=Message(key), value=value)
            for key, value in self._session.figures().items()
        ]
        if self._setup.practice:
            panel += ["", console.text("practice")]
        console.show(self._session.streak.state, panel, reveal=self._setup.practice)
        console.say(*self._session.news())

    def _turn(self) -> None:
        """Read one line, do what it says, and save the run if that has changed it."""
        for notice in self._setup.take_notices():
            self._console.notify(notice)
        before = self._session.stored()
        try:
            self._obey(self._next_line())
        except RefusedError as refusal:
            self._console.say(refusal)
        except (GobblersError, MemoryError) as error:  # such as a user's player that fails
            if not self._console.is_typed:  # a script's later moves would make no sense
                raise
            self._console.notify(Message("failed", cause=cause_of(error)))
            self._session = Session.restore(self._setup, before)
        if self._run_file and self._session.stored() != before:
            with self._run_file.noting_failure():
                self._run_file.write(self._session.stored())
                if self._declined:
                    self._declined.give_up()
                    self._declined = None

    def _next_line(self) -> str:
        """Ask for the next command or move. Between two rounds, Enter alone means `new`."""
        session = self._session
        if session.is_over:
            return self._console.ask("prompt_over")
        if not session.streak.winner:
            return self._console.ask("prompt")
        # A script goes straight on to the next round, unless it may want to undo a loss.
        may_undo = self._setup.practice and session.streak.over
        if self._console.is_typed or may_undo:
            return self._console.ask("prompt_next") or "new"
        return "new"

    def _obey(self, line: str) -> None:
        """Carry out a command, or else play the line as a move."""
        match meaning(line):
            case "quit":
                raise EOFError  # it ends the game as the end of the input does
            case "help":
                self._help()
            case "moves":
                self._list_moves()
            case "hint":
                self._hint()
            case "undo":
                self._undo()
            case "new":
                self._go_on()
            case "review":
                self._review()
            case "give_up":
                self._give_up()
            case _ if line:
                self._move(line)

    def _require_practice(self) -> None:
        if not self._setup.practice:
            raise RefusedError("practice_only")

    def _require_undecided(self) -> None:
        if self._session.streak.winner:
            raise RefusedError("round_over")

    def _help(self) -> None:
        name = short_name(self._setup.opponent_name)
        aim = "aim_rounds" if name else "aim_streak"
        for key in ("how_to", aim, "commands"):
            self._console.say(Message(key, name=name))

    def _list_moves(self) -> None:
        self._require_undecided()
        actions = np.flatnonzero(legal_masks(self._session.streak.state)[0])
        moves = " ".join(format_move(action) for action in actions)
        self._console.say(Message("legal_moves", moves=moves))

    def _hint(self) -> None:
        self._require_practice()
        self._require_undecided()
        state = self._session.streak.state
        self._console.say(Message("hint_is", move=in_words(state, hint(state))))

    def _undo(self) -> None:
        self._require_practice()
        if not self._session.streak.take_back():
            raise RefusedError("nothing_to_undo")
        self._show()

    def _go_on(self) -> None:
        self._session.go_on()
        self._show()

    def _review(self) -> None:
        if not self._session.last_round:
            raise RefusedError("nothing_to_review")
        if not ensure_table(self._console):
            return
        show_review(self._console, self._session.last_round)
        if self._console.is_typed:  # the player has stepped through other boards
            self._show()

    def _give_up(self) -> None:
        """Start again, on a ladder of the player's choice, once they agree to lose the run."""
        session = self._session
        has_ladders = bool(self._setup.ladders)
        if session.at_stake:
            question = Message("give_up" if has_ladders else "erase_score", **session.figures())
            if not self._console.confirm(question):
                return
        ladder = None
        if has_ladders:
            ladder = self._ask_for_ladder()
            if ladder is None:
                return
        if session.at_stake:
            key = "gave_up" if has_ladders else "gave_up_rounds"
            self._console.say(Message(key, **session.figures()))
        session.give_up()
        session.begin(ladder)
        self._show()

    def _ask_for_ladder(self) -> str | None:
        """Ask until a ladder's number or name is given. Enter keeps this one; `quit` gives None."""
        by_number = {str(number): name for number, name in enumerate(self._setup.ladders, 1)}
        listed = ", ".join(
            f"{number} {self._console.text(f'ladder_{name}')}" for number, name in by_number.items()
        )
        while True:
            answer = self._console.ask("prompt_ladder", Message("ladder_ask", ladders=listed))
            if meaning(answer) == "quit":
                return None
            if not answer:
                return self._session.ladder
            name = by_number.get(answer) or meaning(answer, "ladders")
            if name in self._setup.ladders:
                return name

    def _move(self, line: str) -> None:
        try:
            action = parse_move(line)
        except GobblersError:
            raise RefusedError("not_a_move", text=quote(line)) from None
        if self._session.streak.winner and not self._session.is_over:
            self._go_on()  # a move typed at the pause is meant for the next round
        self._session.move(action)
        self._show()
