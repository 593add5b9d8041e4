// What lies beyond the page: the site's files and, under `play --web`, Python.

import { formatPosition, loadLadder, parseMove } from "./gobblers.js";
import { positionOf, positionsOf, randomFor, winnerOf } from "./run.js";
import { language } from "./words.js";

export const PATIENCE_MS = 20_000;

// Nothing of use came back, so the player may try again.
export class NoAnswer extends Error {}
// Python could not do it. The message says why, in the player's language.
export class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.isFinal = status === 400; // the question is at fault, so asking again cannot help
  }
}

export let site; // the description of this release: its ladders, its texts and any server
export const bests = {}; // by ladder, as Python last told them
export const notices = []; // mostly from Python, which the player has yet to be told
const playable = {}; // the ladders that the ES module plays, by name

export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

async function fetched(url, form, options) {
  try {
    const response = await fetch(url, options);
    if (response.ok) return await response[form]();
    const isPythons = site?.python && [400, 500].includes(response.status);
    throw isPythons ? new Refusal((await response.json()).error, response.status) : response;
  } catch (cause) {
    throw cause instanceof Refusal ? cause : new NoAnswer(url, { cause });
  }
}

// Each of these files is named by its content, so any cache may serve it.
const load = (url, form = "arrayBuffer") =>
  fetched(url, form, { signal: AbortSignal.timeout(PATIENCE_MS) });

export async function loadSite() {
  site = await load(document.querySelector("meta[name=site]").content, "json");
  await Promise.all(site.ladders.filter(({ file }) => file).map(async ({ name, file }) => {
    playable[name] = await loadLadder(file, load);
  }));
}

// Asks Python about a run's round. A player may think for long, so only a `signal` ends that.
export async function ask(route, run, more, signal) {
  const { ladder, practice, moves, results } = run;
  const round = { ladder, streak: results.dark, start: formatPosition(positionsOf(run)[0]), moves };
  const answer = await fetched(`python/${route}`, "json", {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ game: site.python.game, language, practice, ...round, ...more }),
    keepalive: route === "finished",
    signal,
  });
  for (const [name, best] of Object.entries(answer.bests)) {
    bests[name] = Math.max(best, bests[name] ?? 0);
  }
  notices.push(...answer.notices);
  return answer;
}

export const ladderOf = (run) => site.ladders.find(({ name }) => name === run.ladder);
export const levelOf = (run) =>
  ladderOf(run)?.streaks.filter((first) => first <= run.results.dark).length;

// A round that has ended or was given up, as a line of a log.
export function lineOf(run) {
  const { ladder, results, moves, practice, id } = run;
  const round = { streak: results.dark, moves, practice, id, gaveUp: !winnerOf(run) };
  return playable[ladder].record(round);
}

// Loads the net that a streak will meet, while the player thinks.
export const prepare = async ({ ladder }, streak) =>
  playable[ladder]?.opponent(streak).catch(() => {});

export async function aisMove(run) {
  const ai = await playable[run.ladder]?.opponent(run.results.dark), random = randomFor(run);
  if (ai) return ai.choose(positionOf(run), random);
  return parseMove((await ask("move", run, { seed: random() * 2 ** 32 })).move);
}

// The champion's move. Without Python, that of the top tier's net at its best.
export async function hintFor(run) {
  if (site.python) return parseMove((await ask("hint", run)).move);
  return (await playable[run.ladder].opponent(ladderOf(run).streaks.at(-1))).best(positionOf(run));
}
