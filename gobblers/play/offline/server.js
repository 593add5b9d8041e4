// Stands in for the server: it answers the page's calls with the same views, in the browser.

import { Refusal, fetched } from "./fetching.js";
import { formatMove, loadLadder } from "./gobblers.js";
import {
  inWords, isAisTurn, moveView, newRun, positionOf, positionsOf, restored, runView, stepsView,
  streakOf, winnerOf,
} from "./run.js";
import { count, read, takeNotices, write } from "./storage.js";
import { fill } from "./words.js";

const LANGUAGE = "gobblers:language";
let site, ladder;

const load = (url, form) =>
  fetched(url, {}, (response) => (response.ok ? response[form]() : Promise.reject(response)));
const entry = (name) => `gobblers:${site.ladder}:${name}`;
const readBest = () => read(entry("best"), ({ best }) => count(best)) ?? 0;
const readRun = () => read(entry("run"), restored) ?? { ...newRun(), revision: 0 };

function readLanguage() {
  const wishes = [read(LANGUAGE, ({ language }) => language), ...navigator.languages];
  const codes = wishes.map((wish) => String(wish).slice(0, 2).toLowerCase());
  return codes.find((code) => Object.hasOwn(site.texts, code)) ?? "en";
}

function view(run) {
  const language = readLanguage(), texts = site.texts[language];
  ladder.opponent(streakOf(run)).catch(() => {}); // its net loads while the player thinks
  return {
    ...runView(run, readBest(), ladder.tierNumber(run.wins), texts),
    notices: takeNotices().map((key) => texts[key]),
    game: site.ladder,
    ladder: site.ladder,
    ladders: [site.ladder],
    can_review: false,
    review_kept: false,
    building: null,
    language,
    texts,
  };
}

function undone(run, texts) {
  const ply = positionsOf(run).slice(0, -1).findLastIndex(({ mover }) => mover === "dark");
  if (ply < 0) throw new Refusal(texts.nothing_to_undo, 422);
  return { ...run, moves: run.moves.slice(0, ply) };
}

const CHANGES = {
  move: (run, { move }) => ({ ...run, moves: [...run.moves, move] }),
  next: (run) => ({ ...newRun(run.practice), wins: winnerOf(run) === "dark" ? run.wins + 1 : 0 }),
  new: (_, { practice }) => newRun(practice),
  undo: (run, _, texts) => undone(run, texts),
};

// The run that a tab shows, unless another tab has played on.
function current({ revision, texts }) {
  const run = readRun();
  if (run.revision !== revision) throw new Refusal(texts.stale, 409);
  return run;
}

// Nothing is saved until the AI has answered, so a net that fails to load changes nothing.
async function change(route, body, game) {
  const before = current(game), run = CHANGES[route](before, body, game.texts);
  if (isAisTurn(run)) {
    const ai = await ladder.opponent(run.wins);
    run.moves.push(formatMove(ai.choose(positionOf(run))));
  }
  run.revision = current(game).revision + 1;
  run.new_best = !run.practice && streakOf(run) > readBest();
  if (run.new_best) write(entry("best"), { best: streakOf(run) });
  write(entry("run"), run);
  return { ...view(run), steps: stepsView(run, route === "next" ? 0 : before.moves.length) };
}

// The top tier's likeliest move.
async function hint(game) {
  const position = positionOf(current(game));
  const chances = (await ladder.opponent(ladder.tiers.at(-1).first_streak)).probabilities(position);
  const name = formatMove(chances.indexOf(Math.max(...chances)));
  const move = inWords(position, name, game.texts);
  return { news: [fill(game.texts.hint_is, { move })], hint: moveView(name) };
}

export async function call(route, body, game) {
  if (!site) {
    const tiers = loadLadder("ladder.json", (url) => load(url, "arrayBuffer"));
    [site, ladder] = await Promise.all([load("site.json", "json"), tiers]);
  }
  if (route in CHANGES) return change(route, body, game);
  if (route === "hint") return hint(game);
  if (route === "language") write(LANGUAGE, body);
  return view(readRun());
}
