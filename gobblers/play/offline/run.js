// A run as the browser keeps it, and the page's view of that. They follow the Python's `Session`.
// A run is { wins, moves, practice, new_best, revision }: the rounds won before this one, and this
// one's moves in notation. All else follows from those.

import * as rules from "./gobblers.js";
import { count } from "./storage.js";
import { cellName, fill, sizeOf } from "./words.js";

export const newRun = (practice = false) => ({ wins: 0, moves: [], practice, new_best: false });

// The round's positions, the present one last. An illegal move throws.
export function positionsOf({ wins, moves }) {
  const positions = [rules.start(wins % 2 ? "light" : "dark")];
  for (const move of moves) positions.push(rules.play(positions.at(-1), rules.parseMove(move)));
  return positions;
}

export const positionOf = (run) => positionsOf(run).at(-1);
export const winnerOf = (run) => rules.winner(positionOf(run));
export const streakOf = (run) => run.wins + (winnerOf(run) === "dark");
export const isAisTurn = (run) => !winnerOf(run) && positionOf(run).mover === "light";

// The run that was stored. What is damaged throws.
export function restored({ wins, moves, practice, new_best: newBest, revision }) {
  const flags = { practice: practice === true, new_best: newBest === true };
  const run = { wins: count(wins), moves: moves.map(String), ...flags, revision: count(revision) };
  if (isAisTurn(run)) throw new RangeError("a run is saved with the AI's answer");
  return run;
}

export function moveView(name) {
  const move = rules.parseMove(name);
  return { name, source: Math.floor(move / 9), target: move % 9 };
}

export function inWords(position, name, texts) {
  const { source, target } = moveView(name);
  const size = sizeOf(source < 9 ? position.stacks[source].at(-1) : name[0], texts);
  const fields = { size, source: cellName(source), target: cellName(target) };
  return fill(source < 9 ? texts.from_cell : texts.from_tray, fields);
}

function tableView(position, { practice }) {
  const stacks = position.stacks.map((stack) => (practice ? stack : stack.slice(-1)));
  return { stacks, dark: rules.tray(position, "dark"), light: rules.tray(position, "light") };
}

// The moves from ply `first` on, each with the table before and after it.
export function stepsView(run, first) {
  const positions = positionsOf(run);
  return run.moves.map((name, ply) => ({
    move: moveView(name),
    side: positions[ply].mover,
    before: tableView(positions[ply], run),
    after: tableView(positions[ply + 1], run),
  })).slice(first);
}

function newsOf(run, line, texts) {
  const positions = positionsOf(run), winner = winnerOf(run), news = [];
  const say = (key, fields) => news.push(fill(texts[key], fields));
  if (positions.at(-2)?.mover === "light") {
    say("ai_played", { move: inWords(positions.at(-2), run.moves.at(-1), texts) });
  }
  if (!winner) say(run.moves.length ? "your_turn" : "you_start");
  else {
    const ending = { dark: "won", light: "lost", draw: "drawn" }[winner];
    const uncovered = winner === positions.at(-1).mover;
    say(uncovered ? `${ending}_by_uncovering` : ending, { line: line.map(cellName).join("-") });
    say(winner === "dark" ? "streak_now" : "run_over", { streak: streakOf(run) });
    if (winner === "dark" && run.new_best) say("new_best");
  }
  return news;
}

// What the page shows of a run, by the keys of the server's `/api/game`.
export function runView(run, best, tier, texts) {
  const positions = positionsOf(run), position = positions.at(-1), winner = rules.winner(position);
  const line = ["dark", "light"].includes(winner) ? rules.linesOf(position, winner)[0] : [];
  const last = run.moves.findLast((_, ply) => positions[ply].mover === "light");
  const over = winner === "light" || winner === "draw";
  const left = rules.PLY_LIMIT - position.plies;
  const figures = { streak: streakOf(run), best, tier, round: run.wins + 1, plies_left: left };
  return {
    table: tableView(position, run),
    moves: rules.legalMoves(position).map(rules.formatMove).map(moveView),
    ai_move: last ? moveView(last) : null,
    figures: Object.entries(figures).map(([key, value]) => ({ key, value: String(value) })),
    news: newsOf(run, line, texts),
    winner,
    line,
    run_over: over,
    at_stake: !over && Boolean(run.wins || run.moves.length),
    rules: `${texts.how_to}\n${texts.aim_streak}`.split("\n"),
    practice: run.practice,
    revision: run.revision,
  };
}
