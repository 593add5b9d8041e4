// What lasts beyond a visit: the run, the best streaks, and finished rounds that are still needed.

import { isAtStake, newRun, restored, streakOf } from "./run.js?33a162e8394a";
import { NoAnswer, ask, bests, ladderOf, site } from "./site.js?33a162e8394a";
import { count, read, remove, write } from "./storage.js?33a162e8394a";

// Other options, or another ladder on the site, start another run and leave this one as it is.
const entry = (name) => `${site.python?.game ?? site.ladders[0].key}:${name}`;
const checked = (stored) => restored(stored, site.ladders.map(({ name }) => name));
const storedBest = (key) => read(`${key}:best`, ({ best }) => count(best)) ?? 0;
const anySeed = () => site.python?.seed ?? Math.random();

export const freshRun = (ladder = site.ladders[0]?.name, practice = site.python?.practice) =>
  newRun(ladder ?? null, Boolean(practice), anySeed());

// Version 1 had one ladder, and counted only wins.
const understood = (stored) => checked(stored.version > 1 ? stored : {
  ...stored, seed: anySeed(), results: { dark: stored.wins, draw: 0, light: 0 },
});

export const savedRun = () => read(entry("run"), understood) ?? freshRun();
export const saveRun = (run) => write(entry("run"), run);

// Lists of finished rounds, each as the run at its end: the `last`, those `asked` to be reviewed,
// and those `unsent` to Python.
export const rounds = (list) => read(entry(list), ({ runs }) => runs.map(checked)) ?? [];
export const saveRounds = (list, runs) => write(entry(list), { runs });

export const bestOf = (run) =>
  site.python ? (bests[run.ladder] ?? 0) : storedBest(ladderOf(run).key);

// Notes a round that has just ended, and returns the run with `newBest` set.
export function finished(run) {
  const newBest = Boolean(run.ladder) && !run.practice && streakOf(run) > bestOf(run);
  if (site.python) {
    saveRounds("last", [run]);
    saveRounds("unsent", [...rounds("unsent"), run]);
    if (newBest) bests[run.ladder] = streakOf(run);
  } else if (newBest) write(`${ladderOf(run).key}:best`, { best: streakOf(run) });
  return { ...run, newBest };
}

// Python records finished rounds, and keeps the best streak. Each leaves the list before it is
// sent, so that no other tab sends it too.
export async function sendRounds() {
  for (let run; ([run] = rounds("unsent")).length; ) {
    saveRounds("unsent", rounds("unsent").slice(1));
    await ask("finished", run).catch((error) => {
      if (error instanceof NoAnswer) saveRounds("unsent", [run, ...rounds("unsent")]);
      throw error;
    });
  }
}

// `default` took over from the ladder `portable`. That one's run waits until none is at stake.
function carryOverPortable() {
  if (storedBest("portable") > storedBest("default")) {
    write("default:best", { best: storedBest("portable") });
  }
  if (site.ladders[0].key !== "default" || isAtStake(savedRun())) return;
  const run = read("portable:run", understood);
  if (run && saveRun(run)) remove("portable:run");
}

// Python kept the run in earlier releases, under a cookie. This also fetches the best streaks.
async function carryOverPythons() {
  const own = savedRun(), { run: old } = await ask("start", isAtStake(own) ? own : freshRun());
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

export const carryOver = async () => (site.python ? carryOverPythons() : carryOverPortable());
