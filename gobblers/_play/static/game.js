// Taps, keys and requests. The server owns the rules: the page only offers the moves it is sent.

import { animateMove, buildBoard, buildTray, drawBoard, drawTray, element, placeIn } from "./table.js";

const $ = (id) => document.getElementById(id);
const ARROWS = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -3, ArrowDown: 3 };
const OTHER_LANGUAGE = { en: ["pt", "Português"], pt: ["en", "English"] };

let game = null;
let selected = null;
let busy = false;

const places = () => [...$("board").children, ...$("dark").children];
const howTo = () => game.texts.how_to.split("\n").map((line) => element("li", {}, line));

async function call(route, body) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" } };
  const response = await fetch(`/api/${route}`, body && { ...post, body: JSON.stringify(body) })
    .catch(() => Promise.reject(new Error(game?.texts.offline ?? "The server does not answer.")));
  const answer = await response.json();
  if (!response.ok) throw Object.assign(new Error(answer.error), { refused: true });
  return answer;
}

function drawTable(table) {
  drawBoard($("board"), table.stacks, game.texts);
  for (const side of ["dark", "light"]) drawTray($(side), table[side], game.texts);
}

function mark(className, sources, among = places()) {
  for (const place of among) {
    place.classList.toggle(className, sources.includes(Number(place.dataset.source)));
  }
}

function select(source) {
  selected = source;
  const moves = game.moves.filter((move) => move.source === source);
  mark("source", [source]);
  mark("target", moves.map((move) => move.target));
  for (const place of places()) {
    const own = game.moves.some((move) => move.source === Number(place.dataset.source));
    place.setAttribute("aria-pressed", place.classList.contains("source"));
    place.setAttribute("aria-disabled", !own && !place.classList.contains("target"));
  }
  const targets = moves.map((move) => move.name.slice(-2)).join(", ");
  const prompt = [game.texts.pick_target, element("small", {}, ` (${targets})`)];
  $("news").replaceChildren(...(source === null ? [game.news.join(" ")] : prompt));
}

function show(view) {
  game = view;
  const { texts } = game;
  document.documentElement.lang = texts.language;
  for (const node of document.querySelectorAll("[data-text]")) {
    node.textContent = texts[node.dataset.text];
  }
  for (const node of document.querySelectorAll("[data-label]")) {
    node.setAttribute("aria-label", texts[node.dataset.label]);
  }
  $("figures").replaceChildren(...game.figures.map(({ key, value }) => {
    const figure = element("div", {}, element("dt", {}, texts[key]), element("dd", {}, value));
    figure.dataset.key = key;
    return figure;
  }));
  $("rules").querySelector("ul").replaceChildren(...howTo());
  [$("language").lang, $("language").textContent] = OTHER_LANGUAGE[game.language];
  $("next").textContent = game.run_over ? texts.new_run : texts.next_round;
  $("next").hidden = $("review").hidden = !game.winner;
  $("hint").hidden = !game.practice || Boolean(game.winner);
  $("undo").hidden = !game.practice;
  $("practice").setAttribute("aria-pressed", game.practice);
  $("practice").title = texts.practice_note;
  $("news").className = game.winner;
  if (game.notices.length) $("notices").textContent = game.notices.join(" ");
  drawTable(game.table);
  mark("line", game.line);
  mark("recent", game.ai_move ? [game.ai_move.target] : []);
  select(null);
}

// Runs one thing at a time, so that a second tap during the first does nothing.
async function act(task) {
  if (busy) return;
  busy = true;
  $("game").setAttribute("aria-busy", true);
  try {
    await task();
  } catch (error) {
    if (error.refused) await call("game").then(show, () => {});
    $("news").textContent = error.message;
  } finally {
    busy = false;
    $("game").setAttribute("aria-busy", false);
  }
}

async function change(route, body = {}) {
  const view = await call(route, { revision: game.revision, ...body });
  select(null);
  for (const className of ["line", "recent"]) mark(className, []);
  for (const step of view.steps) await animateMove(step, drawTable);
  show(view);
  if (game.winner) $("next").focus();
  else if (route === "next") placeIn($("board"), 4).focus();
}

function tap(source) {
  if (busy || !game || game.winner) return;
  const move = game.moves.find((m) => m.source === selected && m.target === source);
  if (move) return act(() => change("move", { move: move.name }));
  const movable = source !== selected && game.moves.some((m) => m.source === source);
  const stuck = !movable && source !== selected && /[SML]$/.test(game.table.stacks[source] ?? "");
  select(movable ? source : null);
  if (stuck) $("news").textContent = game.texts.no_target;
}

function dialog(title, body, yes) {
  $("dialog-title").textContent = title;
  $("dialog-body").replaceChildren(...body);
  $("dialog-yes").textContent = yes ?? "";
  $("dialog-yes").hidden = !yes;
  $("dialog-no").textContent = yes ? game.texts.cancel : game.texts.close;
  $("dialog").returnValue = "";
  $("dialog").showModal();
  return new Promise((resolve) => {
    $("dialog").onclose = () => resolve($("dialog").returnValue === "yes");
  });
}

async function review() {
  const { texts } = game;
  let found = await call("review", { build: false });
  if (found.needs_table) {
    if (!(await dialog(texts.review, [texts.review_ask], texts.build))) return;
    $("news").textContent = texts.building;
    found = await call("review", { build: true });
    select(null);
  }
  const body = [element("p", {}, found.news.join(" "))];
  if (found.table) {
    const board = element("div", { className: "board" });
    buildBoard(board, "div");
    drawBoard(board, found.table.stacks, texts);
    mark("played", [found.played.target], board.children);
    mark("source", [found.played.source], board.children);
    if (found.better.target !== found.played.target) {
      mark("better", [found.better.target], board.children);
    }
    body.push(board);
  }
  dialog(texts.review, body);
}

async function hint() {
  const found = await call("hint", {});
  select(found.hint.source);
  mark("target", [found.hint.target]);
  $("news").textContent = found.news.join(" ");
}

async function switchPractice() {
  const { texts } = game;
  if (game.at_stake && !(await dialog(texts.practice, [texts.give_up], texts.new_run))) return;
  await change("new", { practice: !game.practice });
  if (game.practice) $("news").append(` ${texts.practice_note}`);
}

buildBoard($("board"), "button");
buildTray($("dark"), "button");
buildTray($("light"), "div");
places().forEach((place, index) => {
  place.onclick = () => tap(Number(place.dataset.source));
  place.onkeydown = (event) => {
    if (!(event.key in ARROWS)) return;
    event.preventDefault();
    places()[index + ARROWS[event.key]]?.focus();
  };
});
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape" && game && !busy) select(null);
});
$("next").onclick = () => act(() => change("next"));
$("undo").onclick = () => act(() => change("undo"));
$("hint").onclick = () => act(hint);
$("review").onclick = () => act(review);
$("practice").onclick = () => act(switchPractice);
$("help").onclick = () => dialog(game.texts.how_to_title, [element("ul", {}, ...howTo())]);
$("language").onclick = () =>
  act(async () => show(await call("language", { language: $("language").lang })));
act(async () => show(await call("game")));
