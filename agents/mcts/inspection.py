"""One search's tree, for people: as a list of nodes, and as a picture."""

import dataclasses
from collections.abc import Iterator, Mapping

import numpy as np

from gobblers.agents.mcts.tree import Trees
from gobblers.env import rules
from gobblers.env.batch import legal_masks, play_moves
from gobblers.env.notation import format_move, format_value, parse_move
from gobblers.env.render import BOARD_SIZE, Position, board_parts, move_arrow, svg, svg_text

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


def _proof(code: int) -> int | None:
    return None if code == rules.OPEN else int(code)


def _children(trees: Trees, node: int) -> list[Node]:
    nodes, edges, found = trees.nodes, trees.edges, []
    for edge in range(nodes.first[node], nodes.last[node]):
        action, visits, proof = edges.action[edge], edges.visits[edge], _proof(edges.proof[edge])
        if visits or not node:
            after = Position(play_moves(nodes.state[node], action))
            value = float(edges.value[edge]) if visits or proof is not None else None
            below = _children(trees, edges.child[edge]) if edges.child[edge] else []
            prior = float(edges.prior[edge])
            found.append(Node(format_move(action), after, prior, int(visits), value, proof, below))
    return sorted(found, key=lambda child: (-child.visits, -child.prior))


def root_node(state: int, policy: np.ndarray, value: float, trees: Trees | None) -> Node:
    """The tree of the first slot as nodes. Without a search, it shows the net's answer alone."""
    if trees:
        visits, proof = int(trees.roots.simulations[0]), _proof(trees.nodes.proof[0])
        return Node("", Position(state), 1.0, visits, value, proof, _children(trees, 0))
    legal = (a for a in np.argsort(-policy, kind="stable") if legal_masks(state)[0, a])
    moves = [
        Node(format_move(a), Position(play_moves(state, a)), float(policy[a]), 0, None, None)
        for a in legal
    ]
    return Node("", Position(state), 1.0, 0, value, None, moves)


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
