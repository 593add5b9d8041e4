"""What the page is told. Covered pieces stay on the server, except in practice and reviews."""

from typing import Any

from gobblers._play import explain
from gobblers._play.session import Session
from gobblers._play.texts import Message, catalogue
from gobblers.env._game import CELLS, DARK, LIGHT, colour, format_move, tray

Json = dict[str, Any]


def move_view(action: int | None) -> Json | None:
    """A move: its name, its source (a cell, or 9 to 11 for the tray) and its target."""
    if action is None:
        return None
    return {"name": format_move(action), "source": action // CELLS, "target": action % CELLS}


def _table(state: int, shown: list[str]) -> Json:
    return {"stacks": shown, "dark": tray(state, DARK), "light": tray(state, LIGHT)}


def steps_view(session: Session, first: int) -> list[Json]:
    """The moves of this round from ply `first` on, each with the table before and after it."""
    tables = [_table(state, session.visible_stacks(state)) for state in session.streak.states]
    return [
        {
            "move": move_view(session.streak.actions[ply]),
            "side": "dark" if colour(session.streak.states[ply]) == DARK else "light",
            "before": tables[ply],
            "after": tables[ply + 1],
        }
        for ply in range(first, len(session.streak.actions))
    ]


def game_view(session: Session, language: str) -> Json:
    """All that the page shows."""
    state = session.streak.state
    return {
        "table": _table(state, session.visible_stacks(state)),
        "moves": [move_view(action) for action in session.legal_actions()],
        "ai_move": move_view(session.ai_action()),
        "figures": [{"key": key, "value": value} for key, value in session.figures().items()],
        "news": [message.say(language) for message in session.news()],
        "notices": [message.say(language) for message in session.best.take_notices()],
        "winner": session.streak.winner,
        "line": explain.winning_line(state),
        "run_over": session.streak_over,
        "at_stake": not session.streak_over and bool(session.streak.wins or session.streak.actions),
        "practice": session.practice,
        "language": language,
        "texts": catalogue(language),
    }


def review_view(review: explain.Review, language: str) -> Json:
    """A review, with the position before the losing move."""
    view: Json = {"news": [message.say(language) for message in review.messages], "table": None}
    if review.state is not None:
        view["table"] = _table(review.state, explain.whole_stacks(review.state))
    return view | {"played": move_view(review.played), "better": move_view(review.better)}


def hint_view(action: int, language: str) -> Json:
    """A hint."""
    news = [Message("hint_is", move=format_move(action)).say(language)]
    return {"news": news, "hint": move_view(action)}
