"""The game in a terminal, or through a pipe."""

import functools
import itertools
import os
import signal
import sys
import textwrap
from typing import TextIO

from gobblers.agents.solver import Solver, build_table
from gobblers.display import log
from gobblers.env.notation import CELL_NAMES, ROWS, format_move, tray
from gobblers.env.rules import DARK, LIGHT
from gobblers.errors import GobblersError, quote
from gobblers.files import waiting_lines
from gobblers.play import explain
from gobblers.play.review import review, table_failure
from gobblers.play.session import Session
from gobblers.play.stored import StoredFile, run_file
from gobblers.play.texts import Message, RefusedError, cause_of, command_named

_WIDTH = 11
# Dark pieces are solid and light ones hollow. Each is three rows high.
_PIECES = {
    "L": ("█████████", "███ L ███", "█████████"),
    "M": ("▄▄▄▄▄", "█ M █", "▀▀▀▀▀"),
    "S": ("", "▐S▌", ""),
    "l": ("╭───────╮", "│   l   │", "╰───────╯"),
    "m": ("╭───╮", "│ m │", "╰───╯"),
    "s": ("", "(s)", ""),
    "": ("", "", ""),
}
_TRAY_PIECES = {"L": "██L██", "M": "█M█", "S": "S", "l": "((l))", "m": "(m)", "s": "s"}
_UNICODE = "█▄▀▐▌╭╮╰╯─│┼"
_ASCII = str.maketrans(_UNICODE, "#####..''-|+")
_DARK, _LIGHT, _MARK, _GRID = "1;94", "33", "1;92", "2"


class BoardText:
    """Draws with whatever a stream can show."""

    def __init__(self, stream: TextIO) -> None:
        plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
        self._coloured = stream.isatty() and not plain
        encoding = stream.encoding or "ascii"
        has_blocks = _UNICODE.encode(encoding, "replace").decode(encoding) == _UNICODE
        self._ascii = not has_blocks or os.environ.get("LC_ALL") in {"C", "POSIX"}

    def _paint(self, text: str, colour: str) -> str:
        text = text.translate(_ASCII) if self._ascii else text
        return f"\x1b[{colour}m{text}\x1b[0m" if self._coloured and text.strip() else text

    def _piece(self, text: str, letter: str) -> str:
        return self._paint(text, _DARK if letter.isupper() else _LIGHT)

    def tray(self, letters: str) -> str:
        """The pieces of a tray, largest first."""
        return " ".join(self._piece(_TRAY_PIECES[p], p) for p in reversed(letters)) or "-"

    def _cell(self, top: str, row: int, marked: bool) -> str:
        edge = self._paint("*", _MARK) if marked else " "
        return edge + self._piece(_PIECES[top][row].center(_WIDTH - 2), top) + edge

    def board(self, stacks: list[str], marked: tuple[int, ...] = ()) -> list[str]:
        """Lines of equal width that show each stack's top, with stars around the marked cells."""
        rule = "   " + self._paint("┼" + ("─" * _WIDTH + "┼") * 3, _GRID)
        bar = self._paint("│", _GRID)
        lines = [rule]
        for cells in ROWS:
            for row, label in enumerate((" ", cells[0] // 3 + 1, " ")):
                drawn = (self._cell(stacks[c][-1:], row, c in marked) for c in cells)
                lines.append(f" {label} {bar}{bar.join(drawn)}{bar}")
            lines.append(rule)
        return [*lines, "    " + "".join(name.center(_WIDTH) + " " for name in "abc")]


_COLUMNS = 79


def is_typed() -> bool:
    """Whether the lines come from a keyboard."""
    return sys.stdin is not None and sys.stdin.isatty()


class Terminal:
    """Shows a session and reads the player's lines."""

    def __init__(self, session: Session, language: str) -> None:
        self._session, self._language = session, language
        self._drawing = BoardText(sys.stdout)
        self._lines = itertools.chain.from_iterable(waiting_lines())
        self._typed = is_typed()
        # A replay or a script neither goes on with the saved run nor replaces it.
        keeps = self._typed and session.setup.seed is None
        self._file = run_file(session.setup.key()) if keeps else None

    def _text(self, key: str, **fields: object) -> str:
        return Message(key, **fields).say(self._language)

    def _say(self, *messages: Message) -> None:
        for paragraph in " ".join(m.say(self._language) for m in messages).splitlines():
            print(
                textwrap.fill(paragraph, _COLUMNS, break_on_hyphens=False, break_long_words=False)
            )

    def _ask(self, prompt: str) -> str:
        print(self._text(prompt), end="", flush=True)
        for line in self._lines:
            line = line.replace("\ufeff", "").strip()  # noqa: PLW2901
            if self._typed:
                return line
            if line:  # a pipe echoes nothing, and its blank lines mean nothing
                print(quote(line)[1:-1])
                return line
        raise EOFError

    def _draw(self, state: int, shown: list[str], panel: list[str]) -> None:
        board = self._drawing.board(shown, explain.winning_line(state))
        print(f"\n   {self._text('ai_tray')}: {self._drawing.tray(tray(state, LIGHT))}")
        for line, beside in itertools.zip_longest(board, ["", *panel], fillvalue=""):
            print(f"{line}   {beside}".rstrip())
        print(f"   {self._text('your_tray')}: {self._drawing.tray(tray(state, DARK))}")
        if covered := [f"{CELL_NAMES[c]} {s[:-1]}" for c, s in enumerate(shown) if len(s) > 1]:
            self._say(Message("covered", stacks=", ".join(covered)))

    def _show(self) -> None:
        session = self._session
        panel = [
            f"{self._text(key)}: {value}" for key, value in session.figures(self._language).items()
        ]
        panel += ["", self._text("practice")] if session.practice else []
        self._draw(session.streak.state, session.visible_stacks(session.streak.state), panel)
        self._say(*session.news())

    def _agrees(self, question: Message) -> bool:
        self._say(question)
        return command_named(self._ask("prompt_yes")) == "yes"

    def _build_table(self) -> None:
        def report(share: float) -> None:
            if sys.stdout.isatty():
                print(f"\r{self._text('building', percent=int(100 * share))}", end="", flush=True)

        try:
            build_table(report)
        except (GobblersError, MemoryError) as error:
            raise table_failure(error) from None
        print()

    def _review(self) -> None:
        finished = self._session.finished_round()
        if not Solver.is_built():
            if not self._agrees(Message("review_ask")):
                return
            self._build_table()
        steps, at = review(*finished)
        while at < len(steps):
            self._draw(steps[at].state, explain.whole_stacks(steps[at].state), [])
            self._say(*steps[at].messages)
            if not self._typed:
                return
            line = self._ask("prompt_review")
            command = command_named(line) if line else "new"
            if command not in {"back", "new", "quit"}:
                self._say(Message("not_understood", text=quote(line)))
            at = {"back": max(at - 1, 0), "new": at + 1, "quit": len(steps)}.get(command or "", at)
        self._show()

    def _give_up(self) -> None:
        session, ladders = self._session, self._session.setup.ladders()
        if session.at_stake and not self._agrees(Message("give_up" if ladders else "erase_score")):
            return
        names = {self._text(f"ladder_{name}").lower(): name for name in ladders}
        choices = names | {name: name for name in ladders}
        choices |= {str(number): name for number, name in enumerate(ladders, 1)}
        listed, answer = ", ".join(f"{n} {name}" for n, name in enumerate(names, 1)), ""
        while ladders:
            self._say(Message("ladder_ask", ladders=listed))
            if (answer := self._ask("prompt_ladder").lower()) in {"", *choices}:
                break
            if command_named(answer) == "quit":
                return
        if session.at_stake:
            self._say(Message("gave_up" if ladders else "gave_up_rounds", **session.figures()))
        session.new_streak(session.practice, choices.get(answer))
        self._show()

    def _offer_saved_run(self, file: StoredFile) -> None:
        saved = None
        with file.noting_failure():
            saved = file.read(functools.partial(Session.restore, self._session.setup))
        if saved and saved.at_stake:
            key = "go_on_streak" if saved.ladder_name else "go_on_rounds"
            self._say(Message(key, **saved.figures(self._language)))
            if command_named(self._ask("prompt_no")) not in {"no", "new"}:  # "n" is the latter
                self._session = saved

    def _move(self, line: str) -> None:
        session, action = self._session, explain.typed_move(line)
        if session.streak.winner and not session.streak_over:
            session.go_on()  # a move typed at the pause is meant for the next round
            self._show()
        session.move(action)
        self._show()

    def _obey(self, command: str | None, line: str) -> None:
        session = self._session
        match command:
            case "help":
                for rule in session.rules():
                    self._say(rule)
                self._say(Message("commands"))
            case "moves" if session.streak.winner:
                raise RefusedError("round_over")
            case "moves":
                moves = " ".join(map(format_move, session.legal_actions()))
                self._say(Message("legal_moves", moves=moves))
            case "review":
                self._review()
            case "give_up":
                self._give_up()
            case "hint":
                self._say(session.hint()[1])
            case "undo" | "new":
                (session.undo if command == "undo" else session.go_on)()
                self._show()
            case _ if line:
                self._move(line)

    def _turn(self) -> bool:
        session = self._session
        notices = session.take_notices() + (self._file.take_notices() if self._file else [])
        for message in notices:
            log.info(message.say(self._language))
        before = session.stored()
        paused = bool(session.streak.winner) and not session.streak_over
        if paused and not self._typed and not (session.practice and session.streak.over):
            line, command = "", "new"
        else:
            prompt = "prompt_next" if paused else "prompt_over" if session.streak_over else "prompt"
            line = self._ask(prompt)
            command = "new" if paused and not line else command_named(line) or ""
        try:
            if command != "quit":
                self._obey(command, line)
        except RefusedError as refusal:
            self._say(refusal.message)
        except GobblersError as error:  # such as a user's player that fails: play goes on
            log.info(self._text("failed", cause=cause_of(error)))
        if self._file and session.stored() != before:
            with self._file.noting_failure():
                self._file.write(session.stored())
        return command != "quit"

    def play(self) -> None:
        """Play until `quit`, the end of input or Ctrl-C. Every change is saved as it is made."""
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            self._say(Message("welcome"))
            if self._file:
                self._offer_saved_run(self._file)
            if self._session.practice:
                self._say(Message("practice_note"))
            self._show()
            while self._turn():
                pass
        except (EOFError, KeyboardInterrupt):
            print()
        session, ladder = self._session, self._session.ladder_name
        changed = ladder in session.setup.ladders()[1:]
        flags = f"--seed {session.seed}" + (f" --ladder {ladder}" if changed else "")
        self._say(Message("goodbye" if ladder else "replay", best=session.best.value, flags=flags))
