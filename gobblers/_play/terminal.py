"""The game in a terminal, or through a pipe."""

import itertools
import signal
import sys
import textwrap

from gobblers._base import GobblersError, notice, quote, waiting_lines
from gobblers._play import explain
from gobblers._play.board_text import BoardText
from gobblers._play.session import Session
from gobblers._play.texts import Message, RefusedError, command_named
from gobblers.agents._exact import Solver
from gobblers.env._game import CELL_NAMES, DARK, LIGHT, format_move, parse_move, tray

_COLUMNS = 79


class Terminal:
    """Shows a session and reads the player's lines."""

    def __init__(self, session: Session, language: str) -> None:
        self._session, self._language = session, language
        self._drawing = BoardText(sys.stdout)
        self._lines = itertools.chain.from_iterable(waiting_lines())
        self._typed = sys.stdin is not None and sys.stdin.isatty()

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
        panel = [f"{self._text(key)}: {value}" for key, value in session.figures().items()]
        panel += ["", self._text("practice")] * session.practice
        self._draw(session.streak.state, session.visible_stacks(session.streak.state), panel)
        self._say(*session.news())

    def _review(self) -> None:
        finished = self._session.finished_round()
        if not Solver.is_built():
            self._say(Message("review_ask"))
            if command_named(self._ask("prompt_yes")) != "yes":
                return
        review = explain.review(*finished)
        if review.state is not None:
            self._draw(review.state, explain.whole_stacks(review.state), [])
        self._say(*review.messages)

    def _move(self, line: str) -> None:
        session = self._session
        try:
            action = parse_move(line)
        except GobblersError:
            raise RefusedError("not_a_move", text=quote(line)) from None
        if session.streak.winner and not session.streak_over:
            session.go_on()  # a move typed at the pause is meant for the next round
            self._show()
        session.move(action)
        self._show()

    def _obey(self, command: str | None, line: str) -> None:
        session = self._session
        match command:
            case "help":
                self._say(Message("how_to"))
                self._say(Message("commands"))
            case "moves" if session.streak.winner:
                raise RefusedError("round_over")
            case "moves":
                moves = " ".join(map(format_move, session.legal_actions()))
                self._say(Message("legal_moves", moves=moves))
            case "review":
                self._review()
            case "hint":
                self._say(Message("hint_is", move=format_move(session.hint())))
            case "undo" | "new":
                (session.undo if command == "undo" else session.go_on)()
                self._show()
            case _ if line:
                self._move(line)

    def _turn(self) -> bool:
        session = self._session
        for message in session.best.take_notices():
            notice(message.say(self._language))
        paused = bool(session.streak.winner) and not session.streak_over
        if paused and not self._typed and not (session.practice and session.streak.over):
            line, command = "", "new"
        else:
            line = self._ask("prompt_over" if session.streak_over else "prompt" + "_next" * paused)
            command = command_named(line or "new" * paused) or ""
        try:
            if command != "quit":
                self._obey(command, line)
        except RefusedError as refusal:
            self._say(refusal.message)
        except GobblersError as error:  # such as a full disk under the review: play goes on
            notice(str(error))
        return command != "quit"

    def play(self) -> None:
        """Play until `quit`, the end of input or Ctrl-C. The best streak is saved as it is set."""
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            self._say(Message("welcome"))
            self._say(*[Message("practice_note")] * self._session.practice)
            self._show()
            while self._turn():
                pass
        except (EOFError, KeyboardInterrupt):
            print()
        self._say(Message("goodbye", best=self._session.best.value, seed=self._session.seed))
