// What lasts beyond a visit: the run, the best streaks, and finished rounds that are still needed.

import { newId } from "./gobblers.js";
import { isAtStake, newRun, restored, streakOf, winnerOf } from "./run.js";
import {
  PATIENCE_MS, Refusal, ask, bests, ladderOf, lineOf, notices, site,
} from "./site.js";
import { count, read, remove, write } from "./storage.js";
import { say } from "./words.js";

const MOST_LOGGED = 2000; // rounds, which take about a tenth of the room that a browser gives

// Other options, or another first ladder, have another run and leave this one as it is.
const entry = (name) => `${site.python?.game ?? site.ladders[0].key}:${name}`;
const checked = (stored) => restored(stored, site.ladders);
const storedBest = (key) => read(`${key}:best`, ({ best }) => count(best)) ?? 0;
const anySeed = () => site.python?.seed ?? Math.random();

export const freshRun = (ladder = site.ladders[0]?.name, practice = site.python?.practice) =>
  newRun(ladderOf({ ladder }), Boolean(practice), anySeed());

// Version 1 had one ladder, and counted only wins.
const understood = (stored) => checked(stored.version > 1 ? stored : {
  ...stored, seed: anySeed(), results: { dark: stored.wins, draw: 0, light: 0 },
});

export const savedRun = () => read(entry("run"), understood) ?? freshRun();
export const saveRun = (run) => write(entry("run"), run);

// Lists of rounds that have ended, each as the run at its end: the `last`, those `asked` to be
// reviewed, and those `unsent` to Python.
export const rounds = (list) => read(entry(list), ({ runs }) => runs.map(checked)) ?? [];
export const saveRounds = (list, runs) => write(entry(list), { runs });

// A static site's rounds on any ladder, as lines of a log. They leave the browser only as a file
// that the player saves.
export const loggedLines = () => read("log", ({ lines }) => lines.map(String)) ?? [];

export const bestOf = (run) =>
  site.python ? (bests[run.ladder] ?? 0) : storedBest(ladderOf(run).key);

// Keeps a round that has ended or was given up, for Python or for the player's own file.
function keep(run) {
  if (site.python) saveRounds("unsent", [...rounds("unsent"), run]);
  else write("log", { lines: [...loggedLines(), lineOf(run)].slice(-MOST_LOGGED) });
}

// Notes a round that has just ended, and returns the run with the round's `id`. On a static site
// it has `newBest` too; Python, which knows of other browsers and the terminal, says that later.
export function finished(ended) {
  const saved = savedRun();
  const sameRound = ({ results, moves }) => JSON.stringify([results, moves]);
  if (saved.id && sameRound(saved) === sameRound(ended)) return saved; // another tab was first
  const run = { ...ended, id: newId() };
  keep(run);
  const beatsTheBest = Boolean(run.ladder) && !run.practice && streakOf(run) > bestOf(run);
  if (site.python) {
    saveRounds("last", [run]);
    if (beatsTheBest) bests[run.ladder] = streakOf(run);
    return run;
  }
  if (beatsTheBest) write(`${ladderOf(run).key}:best`, { best: streakOf(run) });
  return { ...run, newBest: beatsTheBest };
}

// Notes that the player leaves a run. A round that is under way counts as lost.
export function giveUp(run) {
  if (isAtStake(run) && !winnerOf(run)) keep({ ...run, id: newId() });
}

// Sends a round to Python, which records each id once. It stays in the list until Python has kept
// it, or has refused it for good. Resolves to whether it set a new best.
async function send(run) {
  const forget = () => saveRounds("unsent", rounds("unsent").filter(({ id }) => id !== run.id));
  try {
    const round = { id: run.id, gave_up: !winnerOf(run) };
    const answer = await ask("finished", run, round, AbortSignal.timeout(PATIENCE_MS));
    if (answer.kept) forget();
    return answer.new_best;
  } catch (error) {
    if (error instanceof Refusal && error.isFinal) forget();
    throw error;
  }
}

// Sends all the rounds that wait, and calls `onNewBest` with the id of each that set a new best.
export async function sendRounds(onNewBest) {
  if (rounds("unsent").some(({ id }) => !id)) { // as an earlier release left them
    saveRounds("unsent", rounds("unsent").map((run) => ({ ...run, id: run.id ?? newId() })));
  }
  for (const run of rounds("unsent")) {
    if (await send(run)) onNewBest(run.id);
  }
}

// A static site that was exported again may have other ladders, or the same in another order. A run
// on one that it still has goes on, as soon as no other is at stake.
function carryOverRuns() {
  if (storedBest("portable") > storedBest("default")) { // the ladder that `default` took over from
    write("default:best", { best: storedBest("portable") });
  }
  const offered = site.ladders.map(({ key }) => key);
  const portable = offered[0] === "default" ? [{ key: "portable", name: "default" }] : [];
  for (const { key, name } of [...site.ladders.slice(1), ...portable]) {
    if (isAtStake(savedRun())) break;
    const run = read(`${key}:run`, (stored) => understood({ ladder: name, ...stored }));
    if (run && isAtStake(run) && saveRun(run)) remove(`${key}:run`);
  }

  // A run on a ladder that is gone stays stored, in case that comes back. The player is told once.
  const folder = `site ${new URL("./", location.href).pathname}`;
  const earlier = read(folder, ({ key }) => String(key));
  if (earlier === offered[0]) return;
  const hadARun = (stored) => isAtStake(restored(stored, [{ ...stored, name: stored.ladder }]));
  if (earlier && !offered.includes(earlier) && read(`${earlier}:run`, hadARun)) {
    notices.push(say("run_withdrawn"));
  }
  write(folder, { key: offered[0] });
}

// Python kept the run in earlier releases, under a cookie. This also fetches the best streaks.
async function carryOverPythons() {
  const own = savedRun();
  const { run: old } = await ask("start", isAtStake(own) ? own : freshRun());
  if (!old) return;
  const results = { dark: 0, draw: 0, light: 0, ...old.earlier_results };
  saveRun({ ...old, results, moves: old.round?.moves });
  for (const [list, round] of [["last", old.last_round], ["asked", old.kept_round]]) {
    const dark = Number(/light/.test(round?.start)); // a win before it makes the AI the starter
    if (round) saveRounds(list, [{ results: { dark, draw: 0, light: 0 }, moves: round.moves }]);
  }
  write("language", { language: old.language, instead: site.python.language });
  if (!isAtStake(savedRun())) await carryOverPythons();
}

export const carryOver = async () => (site.python ? carryOverPythons() : carryOverRuns());
