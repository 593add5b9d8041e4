"""One search's tree, for people: as a list of nodes, and as a picture."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from gobblers.agents.mcts.evaluator import Evaluator
from gobblers.agents.mcts.findings import empty_findings
from gobblers.agents.mcts.lock_step import lock_step
from gobblers.agents.mcts.search import SearchResult, search
from gobblers.agents.mcts.settings import SearchSettings, search_params
from gobblers.agents.mcts.tree import Trees, allocate_trees
from gobblers.env import rules
from gobblers.env.batch import legal_masks, play_moves
from gobblers.env.checks import States
from gobblers.env.notation import format_move, format_value, parse_move
from gobblers.env.render import BOARD_SIZE, Position, board_parts, move_arrow, svg, svg_text
from gobblers.support.settings import updated

_ROOT = 0  # the first node of the first tree
_NO_CHILD = 0  # on an edge; no edge leads to a root

# The picture has the board on the left. Beside it is a column for each depth, with a move in a row.
_MOVES_SHOWN = (4, 2, 2)  # of each node, by depth
_COLOURS = ("#c2185b", "#1565c0", "#2e7d32", "#e65100")  # of the root's moves, and all below each
_GREY = "#666"
# In pixels.
_GAP = 20
_TREE_LEFT = BOARD_SIZE[0] + _GAP
_HEADING_Y = 18
_FIRST_ROW_Y = 50
_ROW_HEIGHT = 38
_LINE_HEIGHT = 15
_COLUMN_WIDTH = 210
_TEXT_WIDTH = 165  # after which the lines to a move's replies start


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


class _Findings(NamedTuple):
    """What a search has found out about one move, as its arrays hold it."""

    visits: int
    value: float  # NaN if the move has none
    proof: int  # `OPEN` if the move has none


_NOT_SEARCHED = _Findings(visits=0, value=np.nan, proof=rules.OPEN)


def tree_of(
    net: Evaluator, states: States, budget: int, biases: np.ndarray, settings: SearchSettings
) -> Node:
    """Search the one state in `states` with a `budget` of simulations, and return the tree's root.

    With a budget of 0 the root's children are all the legal moves, in the order of the policy.
    """
    found = search(net, states, budget, biases=biases, settings=settings, details=True)
    state = Position(states)
    if budget == 0:
        children = _policy_children(state, found.policies[0])
    else:
        # A search for a faster win overwrites the tree, so the first one is made again without it.
        params = search_params(updated(settings, {"shorten": False}), budget)
        trees = allocate_trees(1, params)
        lock_step(net, trees, states, biases, empty_findings(1, details=False))
        children = _root_children(trees, found)
    best = found.actions[0]
    return Node(
        move="",
        position=state,
        prior=1.0,
        visits=int(found.simulations[0]),
        value=float(found.values[0]),
        proof=int(found.move_proofs[0, best]) if found.proven[0] else None,
        children=children,
    )


def _move_node(
    state: int, action: int, prior: float, findings: _Findings, children: list[Node]
) -> Node:
    """The node for playing `action` in `state`."""
    return Node(
        move=format_move(action),
        position=Position(play_moves(state, action)),
        prior=float(prior),
        visits=int(findings.visits),
        value=None if np.isnan(findings.value) else float(findings.value),
        proof=None if findings.proof == rules.OPEN else int(findings.proof),
        children=children,
    )


def _policy_children(state: int, policy: np.ndarray) -> list[Node]:
    """A node for each legal move, the likeliest first."""
    legal = legal_masks(state)[0]
    return [
        _move_node(state, action, policy[action], _NOT_SEARCHED, children=[])
        for action in np.argsort(-policy, kind="stable")
        if legal[action]
    ]


def _root_children(trees: Trees, found: SearchResult) -> list[Node]:
    """A node for each of the root's edges, with the figures that were `found` by all searches."""
    children = []
    for edge in range(trees.nodes.first[_ROOT], trees.nodes.last[_ROOT]):
        action = trees.edges.action[edge]
        findings = _Findings(
            visits=found.visits[0, action],
            value=found.move_values[0, action],
            proof=found.move_proofs[0, action],
        )
        children.append(_edge_node(trees, _ROOT, edge, findings))
    return _most_visited_first(children)


def _visited_children(trees: Trees, node: int) -> list[Node]:
    """A node for each visited edge of a node below the root, with the tree's own figures."""
    edges = trees.edges
    children = []
    for edge in range(trees.nodes.first[node], trees.nodes.last[node]):
        if edges.visits[edge] > 0:
            findings = _Findings(edges.visits[edge], edges.value[edge], edges.proof[edge])
            children.append(_edge_node(trees, node, edge, findings))
    return _most_visited_first(children)


def _edge_node(trees: Trees, parent: int, edge: int, findings: _Findings) -> Node:
    """The node for an edge of the search's tree, with all that lies below it."""
    edges = trees.edges
    child = edges.child[edge]
    replies = [] if child == _NO_CHILD else _visited_children(trees, child)
    state = int(trees.nodes.state[parent])
    return _move_node(state, edges.action[edge], edges.prior[edge], findings, replies)


def _most_visited_first(nodes: list[Node]) -> list[Node]:
    return sorted(nodes, key=lambda node: (-node.visits, -node.prior))


# The picture.


def tree_picture(root: Node, exact: Mapping[str, int], played: str = "") -> str:
    """SVG of the board with the leading moves as arrows, beside the top of the tree.

    `exact` has each move's exact value, if those are to be shown. The move `played` comes first.
    """
    state = int(root.position)
    parts = list(board_parts(state))
    summary = f"{root.visits:,} simulations, {_worth(root)}" if root.visits else "No simulation"
    heading = f"{summary}. A move's value is for the side that makes it."
    parts.append(svg_text(_TREE_LEFT, _HEADING_Y, heading))

    played_first = sorted(root.children, key=lambda child: child.move != played)
    leading = played_first[: _MOVES_SHOWN[0]]
    row = 0
    for number, (child, colour) in enumerate(zip(leading, _COLOURS, strict=False), 1):
        y = _row_y(row)
        parts.append(move_arrow(state, parse_move(child.move), number, colour))
        parts.append(svg_text(_TREE_LEFT, y, number, colour))
        if child.move in exact:
            truth = f"exact {format_value(exact[child.move])}"
            if child.move == played:
                truth += ", played"
            parts.append(svg_text(_column_x(0), y + 2 * _LINE_HEIGHT, truth, colour))
        free_row = _draw_branch(parts, child, depth=0, row=row, colour=colour)
        row = max(free_row, row + 2)  # its three lines of text need two rows

    width = _TREE_LEFT + len(_MOVES_SHOWN) * _COLUMN_WIDTH
    height = max(BOARD_SIZE[1], _row_y(row))
    return svg(width, height, parts)


def _draw_branch(parts: list[str], node: Node, *, depth: int, row: int, colour: str) -> int:
    """Add a move and its leading replies to `parts`, from `row` down. Return the next free row."""
    x = _column_x(depth)
    y = _row_y(row)
    counts = f"visits {node.visits:,}, prior {node.prior:.0%}"
    parts.append(svg_text(x, y, f"{node.move}: {_worth(node)}", colour))
    parts.append(svg_text(x, y + _LINE_HEIGHT, counts, _GREY))
    is_last_column = depth + 1 == len(_MOVES_SHOWN)
    if is_last_column or not node.children:
        return row + 1
    for reply in node.children[: _MOVES_SHOWN[depth + 1]]:
        line = f"M{x + _TEXT_WIDTH} {y}h{_GAP}V{_row_y(row)}h{_GAP}"  # right, down, and right
        parts.append(f'<path d="{line}" fill="none" stroke="{colour}"/>')
        row = _draw_branch(parts, reply, depth=depth + 1, row=row, colour=colour)
    return row


def _column_x(depth: int) -> int:
    return _TREE_LEFT + _GAP + depth * _COLUMN_WIDTH


def _row_y(row: int) -> int:
    return _FIRST_ROW_Y + row * _ROW_HEIGHT


def _worth(node: Node) -> str:
    """What the search makes of a move, in a few words."""
    if node.proof is not None:
        return f"proven {format_value(node.proof)}"
    if node.value is None:
        return "not searched"
    return f"search {node.value:+.2f}"
