"""Standard input and output as the terminal's game uses them: to say, to ask, to show a board."""

import itertools
import textwrap

from gobblers.env.notation import BYTE_ORDER_MARK, CELL_NAMES, stacks
from gobblers.env.rules import DARK, LIGHT
from gobblers.play.drawing import draw_board, draw_tray
from gobblers.play.texts import Message, meaning
from gobblers.support.errors import log, quote
from gobblers.support.files import waiting_lines

_WIDTH = 79  # characters: a terminal of 80 columns may wrap a line that fills it


class Console:
    """Talks to the player in a language. `is_typed` says that the input is a keyboard, no pipe."""

    def __init__(self, language: str, is_typed: bool) -> None:
        self.is_typed = is_typed
        self._language = language
        self._lines = itertools.chain.from_iterable(waiting_lines())

    def text(self, key: str, **fields: object) -> str:
        """The text with this key in the player's language, with its fields filled in."""
        return Message(key, **fields).say(self._language)

    def say(self, *messages: Message) -> None:
        """Print some messages one after the other, wrapped to the terminal's width."""
        text = " ".join(message.say(self._language) for message in messages)
        for paragraph in text.splitlines():
            print(textwrap.fill(paragraph, _WIDTH, break_on_hyphens=False, break_long_words=False))

    def notify(self, notice: Message) -> None:
        """Tell of some trouble, on standard error."""
        log.info(notice.say(self._language))

    def ask(self, prompt: str, *question: Message) -> str:
        """Say a question, show the prompt with this key, and return the line that answers it.

        At the end of the input it raises `EOFError`.
        """
        self.say(*question)
        print(self.text(prompt), end="", flush=True)
        for raw_line in self._lines:
            line = raw_line.replace(BYTE_ORDER_MARK, "").strip()
            if self.is_typed:
                return line
            if line:  # a pipe's blank lines mean nothing
                print(quote(line)[1:-1])  # in place of a keyboard's echo, and without the quotes
                return line
        raise EOFError

    def confirm(self, question: Message) -> bool:
        """Ask a question, and return whether the answer is yes. Anything else means no."""
        return meaning(self.ask("prompt_yes", question)) == "yes"

    def show(self, state: int, panel: list[str], reveal: bool) -> None:
        """Print the trays and the board, with a `panel` beside it. `reveal` adds covered pieces."""
        print()
        print(f"   {self.text('ai_tray')}: {draw_tray(state, LIGHT)}")
        print(draw_board(state, panel))
        print(f"   {self.text('your_tray')}: {draw_tray(state, DARK)}")
        if reveal:
            self._say_covered(state)

    def _say_covered(self, state: int) -> None:
        covered = []
        for cell_name, stack in zip(CELL_NAMES, stacks(state), strict=True):
            below_the_top = stack[:-1]
            if below_the_top:
                covered.append(f"{cell_name} {below_the_top}")
        if covered:
            self.say(Message("covered", stacks=", ".join(covered)))
