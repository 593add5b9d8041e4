"""One search's tree, for people: as a list of nodes, and as a picture."""

import dataclasses
from collections.abc import Iterator, Mapping

import numpy as np

from gobblers.agents.mcts.evaluator import Evaluator
from gobblers.agents.mcts.search import SearchResult, empty_results, lock_step, search
from gobblers.agents.mcts.settings import SearchSettings, search_params
from gobblers.agents.mcts.tree import Trees, allocate_trees
from gobblers.env import rules
from gobblers.env.batch import legal_masks, play_moves
from gobblers.env.checks import States
from gobblers.env.notation import format_move, format_value, parse_move
from gobblers.env.render import BOARD_SIZE, Position, board_parts, move_arrow, svg, svg_text
from gobblers.support.settings import updated

_SHOWN = (4, 2, 2)  # moves of a node in the picture, by depth
_COLOURS = ("#c2185b", "#1565c0", "#2e7d32", "#e65100")
_ROW, _COLUMN = 38, 210  # pixels


@dataclasses.dataclass(frozen=True)
class Node:
    """A move in a search, and the position after it."""

    move: str
    """The move in notation, or an empty string at the root."""
    position: Position
    prior: float
    """The net's probability, among the moves that the look-ahead kept."""
    visits: int
    value: float | None
    """The searched value for the side that made the move, or None if the move has none. At the root
    it is for the side to move."""
    proof: int | None
    """For the same side, the plies to a win (+) or a loss (-) that the search has proven, or 0 for
    a draw. None without a proof."""
    children: list["Node"] = dataclasses.field(default_factory=list, repr=False)
    """The replies, the most visited first. Below the root, only those that were visited."""

    def walk(self) -> Iterator["Node"]:
        """This node and all below it, depth first."""
        yield self
        for child in self.children:
            yield from child.walk()

    def _repr_svg_(self) -> str:
        return tree_picture(self, {})


def _node(state: int, action: int, prior: float, visits: int, value: float, proof: int) -> Node:
    after, proven = Position(play_moves(state, action)), None if proof == rules.OPEN else int(proof)
    worth = None if np.isnan(value) else float(value)
    return Node(format_move(action), after, float(prior), int(visits), worth, proven)


def _grow(shown: Node, trees: Trees, node: int, found: SearchResult | None = None) -> Node:
    """Give a node its children from the tree. The root's have the figures that were `found`."""
    nodes, edges = trees.nodes, trees.edges
    for edge in range(nodes.first[node], nodes.last[node]):
        action = edges.action[edge]
        facts = edges.visits[edge], edges.value[edge], edges.proof[edge]
        if found:
            at = 0, action
            facts = found.visits[at], found.move_values[at], found.move_proofs[at]
        if found or edges.visits[edge]:
            child = _node(int(nodes.state[node]), action, edges.prior[edge], *facts)
            below = edges.child[edge]
            shown.children.append(_grow(child, trees, below) if below else child)
    shown.children.sort(key=lambda child: (-child.visits, -child.prior))
    return shown


def tree_of(
    net: Evaluator, states: States, budget: int, biases: np.ndarray, settings: SearchSettings
) -> Node:
    """The search of one state as a tree. Without a search it is the net's answer alone."""
    found = search(net, states, budget, biases=biases, settings=settings, details=True)
    state, policy = Position(states), found.policies[0]
    proof = int(found.move_proofs[0, found.actions[0]]) if found.proven[0] else None
    root = Node("", state, 1.0, int(found.simulations[0]), float(found.values[0]), proof)
    if not budget:
        moves = (a for a in np.argsort(-policy, kind="stable") if legal_masks(state)[0, a])
        root.children.extend(_node(state, a, policy[a], 0, np.nan, rules.OPEN) for a in moves)
        return root
    # A search for a faster win overwrites the tree, so the first search is made again without one.
    trees = allocate_trees(1, search_params(updated(settings, {"shorten": False}), budget))
    lock_step(net, trees, states, biases, empty_results(1, details=False))
    return _grow(root, trees, 0, found)


def _worth(node: Node) -> str:
    if node.proof is not None:
        return f"proven {format_value(node.proof)}"
    return "not searched" if node.value is None else f"search {node.value:+.2f}"


def _branch(node: Node, depth: int, row: int, fill: str, parts: list[str]) -> int:
    """Draw a move from that row down, with the moves below it. Returns the next free row."""
    x, y = BOARD_SIZE[0] + 40 + depth * _COLUMN, 50 + row * _ROW
    parts.append(svg_text(x, y, f"{node.move}: {_worth(node)}", fill))
    parts.append(svg_text(x, y + 15, f"visits {node.visits:,}, prior {node.prior:.0%}", "#666"))
    free = row
    for child in node.children[: _SHOWN[depth + 1]] if depth + 1 < len(_SHOWN) else ():
        bend = f"M{x + _COLUMN - 45} {y}h20V{50 + free * _ROW}h20"
        parts.append(f'<path d="{bend}" fill="none" stroke="{fill}"/>')
        free = _branch(child, depth + 1, free, fill, parts)
    return max(free, row + 1)


def tree_picture(root: Node, exact: Mapping[str, int], played: str = "") -> str:
    """SVG of the board with the leading moves as arrows, beside the top of the tree.

    `exact` has each move's exact value, if those are to be shown. The move `played` comes first.
    """
    state, left, row = int(root.position), BOARD_SIZE[0] + 20, 0
    parts = [*board_parts(state)]
    heading = f"{root.visits:,} simulations, {_worth(root)}" if root.visits else "No simulation"
    parts.append(svg_text(left, 18, f"{heading}. A move's value is for the side that makes it."))
    leading = sorted(root.children, key=lambda child: child.move != played)[: _SHOWN[0]]
    for number, (child, fill) in enumerate(zip(leading, _COLOURS, strict=False), 1):
        parts.append(move_arrow(state, parse_move(child.move), number, fill))
        parts.append(svg_text(left, y := 50 + row * _ROW, number, fill))
        if child.move in exact:
            truth = f"exact {format_value(exact[child.move])}"
            truth += ", played" if child.move == played else ""
            parts.append(svg_text(left + 20, y + 30, truth, fill))
        row = max(_branch(child, 0, row, fill, parts), row + 2)
    height = max(BOARD_SIZE[1], 50 + row * _ROW)
    return svg(left + len(_SHOWN) * _COLUMN, height, parts)
