"""The game in a terminal, or through a pipe."""

import itertools
import os
import sys
import textwrap

from gobblers.agents.solver import Solver, build_table
from gobblers.env.batch import legal_masks
from gobblers.env.notation import CELL_NAMES, ROWS, format_move, parse_move, stacks, tray
from gobblers.env.rules import DARK, LIGHT
from gobblers.play.explain import hint, in_words, short_name, winning_line
from gobblers.play.review import review
from gobblers.play.session import Session
from gobblers.play.setup import Setup
from gobblers.play.texts import Message, RefusedError, cause_of, meaning
from gobblers.support.errors import GobblersError, log, quote
from gobblers.support.files import waiting_lines

# Dark pieces are solid and light ones hollow. Each is three rows high, and one in a tray.
_PIECES = {
    "L": ("█████████", "███ L ███", "█████████", "██L██"),
    "M": ("▄▄▄▄▄", "█ M █", "▀▀▀▀▀", "█M█"),
    "S": ("", "▐S▌", "", "S"),
    "l": ("╭───────╮", "│   l   │", "╰───────╯", "((l))"),
    "m": ("╭───╮", "│ m │", "╰───╯", "(m)"),
    "s": ("", "(s)", "", "s"),
    ".": ("", "", ""),
}
_UNICODE = "█▄▀▐▌╭╮╰╯─│┼"
_ASCII = str.maketrans(_UNICODE, "#####..''-|+")
_DARK, _LIGHT, _MARK, _GRID = "1;94", "33", "1;92", "2"


def _paint(text: str, colour: str) -> str:
    lacks_blocks = b"?" in _UNICODE.encode(sys.stdout.encoding, "replace")
    if lacks_blocks or os.environ.get("LC_ALL") in {"C", "POSIX"}:
        text = text.translate(_ASCII)
    plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    return text if plain or not sys.stdout.isatty() else f"\x1b[{colour}m{text}\x1b[0m"


def _piece(letter: str, row: int, width: int = 0) -> str:
    return _paint(_PIECES[letter][row].center(width), _DARK if letter.isupper() else _LIGHT)


def _board(state: int, beside: list[str]) -> str:
    """Each stack's top piece, with stars around a winning line, and some lines to the right."""
    tops, line = [stack[-1] for stack in stacks(state)], winning_line(state)
    edges = [_paint("*", _MARK) if cell in line else " " for cell in range(len(tops))]
    rule, bar = "   " + _paint("┼───────────" * 3 + "┼", _GRID), _paint("│", _GRID)
    lines = [rule]
    for cells in ROWS:
        for row, label in enumerate((" ", cells[0] // 3 + 1, " ")):
            drawn = (edges[cell] + _piece(tops[cell], row, 9) + edges[cell] for cell in cells)
            lines.append(f" {label} {bar}{bar.join(drawn)}{bar}")
        lines.append(rule)
    lines.append("         a           b           c")
    pairs = itertools.zip_longest(lines, ["", *beside], fillvalue="")
    return "\n".join("   ".join(pair).rstrip() for pair in pairs)


class Terminal:
    def __init__(self, setup: Setup, language: str) -> None:
        self._setup, self._session, self._language = setup, Session(setup), language
        self._lines = itertools.chain.from_iterable(waiting_lines())
        self._typed = sys.stdin is not None and sys.stdin.isatty()
        # A replay or a script neither goes on with the saved run nor replaces it.
        self._files = setup.run_files() if self._typed and setup.seed is None else []

    def _text(self, key: str, **fields: object) -> str:
        return Message(key, **fields).say(self._language)

    def _say(self, *messages: Message) -> None:
        for paragraph in " ".join(m.say(self._language) for m in messages).splitlines():
            print(textwrap.fill(paragraph, 79, break_on_hyphens=False, break_long_words=False))

    def _ask(self, prompt: str, *question: Message) -> str:
        self._say(*question)
        print(self._text(prompt), end="", flush=True)
        for line in (each.replace("\ufeff", "").strip() for each in self._lines):
            if self._typed:
                return line
            if line:  # a pipe echoes nothing, and its blank lines mean nothing
                print(quote(line)[1:-1])
                return line
        raise EOFError

    def _draw(self, state: int, panel: list[str], reveal: bool) -> None:
        dark, light = (" ".join(_piece(p, -1) for p in tray(state, c)[::-1]) for c in (DARK, LIGHT))
        print(f"\n   {self._text('ai_tray')}: {light or '-'}\n{_board(state, panel)}")
        print(f"   {self._text('your_tray')}: {dark or '-'}")
        covered = [f"{CELL_NAMES[c]} {s[:-1]}" for c, s in enumerate(stacks(state)) if s[:-1]]
        if reveal and covered:
            self._say(Message("covered", stacks=", ".join(covered)))

    def _show(self) -> None:
        figures, practice = self._session.figures(), self._setup.practice
        panel = [self._text("figure", label=Message(k), value=v) for k, v in figures.items()]
        panel += ["", self._text("practice")] if practice else []
        self._draw(self._session.streak.state, panel, reveal=practice)
        self._say(*self._session.news())

    def _review(self) -> None:
        if not self._session.last_round:
            raise RefusedError("nothing_to_review")
        if not Solver.is_built():
            if meaning(self._ask("prompt_yes", Message("review_ask"))) != "yes":
                return
            end, building = "\r" if sys.stdout.isatty() else "\n", self._text("building")
            build_table(lambda share: print(building, f"{share:.0%}", end=end, flush=True))
        steps, at, plain = review(*self._session.last_round)
        jumps = {"quit": len(steps)} | ({} if plain is None else {"slip": plain})
        if plain is not None:
            steps[at].messages.append(Message("plain_slip", number=plain // 2 + 1))
        while at < len(steps):
            self._draw(steps[at].state, [], reveal=True)
            self._say(*steps[at].messages)
            if not self._typed:
                return
            line = self._ask("prompt_review" if plain is None else "prompt_review_slip")
            jumps |= {"back": max(at - 1, 0), "new": at + 1}
            if meaning(line or "new") not in jumps:
                self._say(Message("not_understood", text=quote(line)))
            at = jumps.get(meaning(line or "new"), at)
        self._show()

    def _give_up(self) -> None:
        session, ladders = self._session, list(self._setup.ladders)
        question = Message("give_up" if ladders else "erase_score", **session.figures())
        if session.at_stake and meaning(self._ask("prompt_yes", question)) != "yes":
            return
        choices = {str(n): name for n, name in enumerate(ladders, 1)}
        listed = ", ".join(f"{n} {self._text(f'ladder_{name}')}" for n, name in choices.items())
        chosen = None
        while ladders and chosen not in ladders:
            answer = self._ask("prompt_ladder", Message("ladder_ask", ladders=listed))
            if meaning(answer) == "quit":
                return
            chosen = choices.get(answer, meaning(answer, "ladders")) if answer else session.ladder
        if session.at_stake:
            self._say(Message("gave_up" if ladders else "gave_up_rounds", **session.figures()))
        session.begin(chosen)
        self._show()

    def _offer_saved_run(self) -> None:
        for file in self._files:
            with file.noting_failure():
                saved = file.read(lambda stored: Session.restore(self._setup, stored))
                if saved and saved.at_stake:
                    key = "go_on_streak" if saved.ladder else "go_on_rounds"
                    answer = self._ask("prompt_no", Message(key, **saved.figures()))
                    if meaning(answer) not in {"no", "new"}:  # "n" is the latter
                        self._session = saved
                    if file is not self._files[0] and self._files[0].write(saved.stored()):
                        file.path.unlink()
                    return

    def _move(self, line: str) -> None:
        try:
            action = parse_move(line)
        except GobblersError:
            raise RefusedError("not_a_move", text=quote(line)) from None
        if self._session.streak.winner and not self._session.is_over:
            self._obey("new")  # a move typed at the pause is meant for the next round
        self._session.move(action)
        self._show()

    def _obey(self, line: str) -> None:
        streak, name = self._session.streak, short_name(self._setup.opponent_name)
        match meaning(line):
            case "hint" | "undo" if not self._setup.practice:
                raise RefusedError("practice_only")
            case "hint" | "moves" if streak.winner:
                raise RefusedError("round_over")
            case "help":
                for key in ("how_to", "aim_rounds" if name else "aim_streak", "commands"):
                    self._say(Message(key, name=name))
            case "moves":
                moves = map(format_move, legal_masks(streak.state)[0].nonzero()[0])
                self._say(Message("legal_moves", moves=" ".join(moves)))
            case "hint":
                self._say(Message("hint_is", move=in_words(streak.state, hint(streak.state))))
            case "undo":
                if not streak.take_back():
                    raise RefusedError("nothing_to_undo")
                self._show()
            case "new":
                self._session.go_on()
                self._show()
            case "review":
                self._review()
            case "give_up":
                self._give_up()
            case _ if line:
                self._move(line)

    def _next_line(self) -> str:
        session = self._session
        if session.is_over or not session.streak.winner:
            return self._ask("prompt_over" if session.is_over else "prompt")
        pauses = self._typed or (self._setup.practice and session.streak.over)
        return (pauses and self._ask("prompt_next")) or "new"

    def _turn(self) -> None:
        while self._setup.notices:
            log.info(self._setup.notices.pop(0).say(self._language))
        before = self._session.stored()
        try:
            if meaning(line := self._next_line()) == "quit":
                raise EOFError
            self._obey(line)
        except RefusedError as refusal:
            self._say(refusal)
        except (GobblersError, MemoryError) as error:  # such as a user's player that fails
            if not self._typed:  # a script's later moves would make no sense
                raise
            log.info(self._text("failed", cause=cause_of(error)))
            self._session = Session.restore(self._setup, before)
        if self._files and self._session.stored() != before:
            with self._files[0].noting_failure():
                self._files[0].write(self._session.stored())

    def play(self) -> None:
        """Play until `quit`, the end of input or Ctrl-C. Every change is saved as it is made."""
        try:
            self._say(Message("welcome"))
            self._offer_saved_run()
            if self._setup.practice:
                self._say(Message("practice_note"))
            self._show()
            while True:
                self._turn()
        except (EOFError, KeyboardInterrupt):
            print()
        session, ladder = self._session, self._session.ladder
        changed = ladder in list(self._setup.ladders)[1:]
        flags = f"--seed {session.seed}" + (f" --ladder {ladder}" if changed else "")
        self._say(Message("goodbye" if ladder else "replay", flags=flags, **session.figures()))
