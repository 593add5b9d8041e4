// What lies beyond the page: the site's files and, under `play --web`, Python.

import { formatPosition, loadLadder, parseMove } from "./gobblers.js?33a162e8394a";
import { positionOf, positionsOf, randomFor } from "./run.js?33a162e8394a";
import { language } from "./words.js?33a162e8394a";

export const PATIENCE_MS = 20_000;

// Nothing of use came back, so the player may try again.
export class NoAnswer extends Error {}
// Python could not do it. The message says why, in the player's language.
export class Refusal extends Error {}

export let site; // site.json
export const bests = {}; // by ladder, as Python last told them
export const notices = []; // from Python, which the player has yet to be told
const playable = {}; // the ladders that the ES module plays, by name

export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

async function fetched(url, form, options) {
  try {
    const response = await fetch(url, options);
    if (response.ok) return await response[form]();
    throw response.status === 400 ? new Refusal((await response.json()).error) : response;
  } catch (cause) {
    throw cause instanceof Refusal ? cause : new NoAnswer(url, { cause });
  }
}

// A net's name is its digest, so only that may come from a cache.
const load = (url, form = "arrayBuffer") => fetched(url, form, {
  cache: String(url).endsWith(".bin") ? "default" : "no-store",
  signal: AbortSignal.timeout(PATIENCE_MS),
});

export async function loadSite() {
  site = await load("site.json", "json");
  await Promise.all(site.ladders.filter(({ file }) => file).map(async ({ name, file }) => {
    playable[name] = await loadLadder(file, load);
  }));
}

// A site that was exported again, or a server started with other options, needs a fresh page.
export async function reloadIfChanged() {
  const now = await load("site.json", "json").catch(() => site);
  if (JSON.stringify(now) !== JSON.stringify(site)) location.reload();
}

// Keeps a static site for offline play. Under Python, it drops what one left at this address.
export async function keepOffline() {
  if (site.python) await (await navigator.serviceWorker?.getRegistration())?.unregister();
  else await navigator.serviceWorker?.register("worker.js?33a162e8394a");
}

// Asks Python about a run's round. A player may think for long, so no question is given up.
export async function ask(route, run, more) {
  const { ladder, practice, moves, results } = run;
  const round = { ladder, streak: results.dark, start: formatPosition(positionsOf(run)[0]), moves };
  const answer = await fetched(`python/${route}`, "json", {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ game: site.python.game, language, practice, ...round, ...more }),
    keepalive: route === "finished",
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
