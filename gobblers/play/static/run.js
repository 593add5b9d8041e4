// A run as plain data, which no function changes:
//   { ladder, starter, practice, seed, results: { dark, draw, light }, moves, newBest, id }
// `ladder` is a name, or null against one player, and `starter` is that ladder's. `results` counts
// the rounds before this one, and `moves` are this one's, in notation. A round gets its `id` when
// it ends or is given up. All else follows from those.

import { formatMove, parseMove, play, start, winner } from "./gobblers.js";
import { count } from "./storage.js";

const NO_RESULTS = { dark: 0, draw: 0, light: 0 };
const NEW_ROUND = { moves: [], newBest: false, id: null };

// `entry` is a ladder as the site describes it, or nothing against one player.
export function newRun(entry, practice, seed) {
  const { name = null, starter = "alternate" } = entry ?? {};
  return { ladder: name, starter, practice, seed, results: NO_RESULTS, ...NEW_ROUND };
}

export const roundOf = ({ results }) => results.dark + results.draw + results.light + 1;

// The round's positions, the present one last. An illegal move throws.
export function positionsOf(run) {
  const playerStarts = run.starter === "human" || roundOf(run) % 2 === 1;
  const positions = [start(playerStarts ? "dark" : "light")];
  for (const move of run.moves) positions.push(play(positions.at(-1), parseMove(move)));
  return positions;
}

export const positionOf = (run) => positionsOf(run).at(-1);
export const winnerOf = (run) => winner(positionOf(run));
export const isAisTurn = (run) => !winnerOf(run) && positionOf(run).mover === "light";
export const isOver = (run) => Boolean(run.ladder) && ["light", "draw"].includes(winnerOf(run));
export const isAtStake = (run) => !isOver(run) && (roundOf(run) > 1 || run.moves.length > 0);

// The results with this round's, if it has ended.
export function resultsOf(run) {
  const result = winnerOf(run);
  return result ? { ...run.results, [result]: run.results[result] + 1 } : run.results;
}

export const streakOf = (run) => resultsOf(run).dark;
export const scoreOf = (run) => Object.keys(NO_RESULTS).map((key) => resultsOf(run)[key]).join("-");
export const withMove = (run, move) => ({ ...run, moves: [...run.moves, formatMove(move)] });
export const nextRound = (run) => ({ ...run, results: resultsOf(run), ...NEW_ROUND });

// The run before the player's last move of this round, or nothing.
export function undone(run) {
  const ply = positionsOf(run).slice(0, -1).findLastIndex(({ mover }) => mover === "dark");
  return ply < 0 ? null : { ...run, ...NEW_ROUND, moves: run.moves.slice(0, ply) };
}

// Random numbers that depend only on the seed and the round so far: a Weyl sequence, mixed as in
// MurmurHash3. So neither a reload nor a second tab gets another answer from the AI.
export function randomFor(run) {
  let state = 0;
  function random() {
    state = (state + 0x9e3779b9) | 0;
    let bits = Math.imul(state ^ (state >>> 16), 0x85ebca6b);
    bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
    return ((bits ^ (bits >>> 16)) >>> 0) / 2 ** 32;
  }
  for (const letter of `${run.seed} ${roundOf(run)} ${run.moves}`) {
    state = (random() * 2 ** 32) ^ letter.charCodeAt(0);
  }
  return random;
}

// A stored run, on one of the site's ladders. What is damaged throws.
export function restored({ ladder, practice, seed, results, moves, newBest, id }, entries) {
  const entry = entries.find(({ name }) => name === ladder) ?? entries[0];
  const run = {
    ...newRun(entry, practice === true, seed),
    results: Object.fromEntries(Object.keys(NO_RESULTS).map((key) => [key, count(results[key])])),
    moves: moves.map(String),
    newBest: newBest === true,
    id: id ? String(id) : null,
  };
  positionsOf(run);
  return run;
}
