// Shows a view of the game, the piece that is picked up, and what the player has to be told.

import { arrowsOver } from "./arrows.js";
import { $, animateMove, buildBoard, buildTray, drawTable, element, mark } from "./table.js";
import { guard } from "./taps.js";

const OTHER_LANGUAGE = { en: ["pt", "Português"], pt: ["en", "English"] };
const parts = { light: $("light"), board: $("board"), dark: $("dark") };

buildBoard(parts.board, "button");
buildTray(parts.dark, "button");
buildTray(parts.light, "div");
const showArrows = arrowsOver($("table"), parts);

// What the player can tap.
export const places = [...parts.board.children, ...parts.dark.children];
export const rulesOf = ({ rules, texts }) =>
  [...rules, texts.practice_is].map((line) => element("li", {}, line));

// Replaces the notice, so that there is never more than one.
export function notify(text, canRetry = false) {
  $("notice").textContent = text;
  $("retry").hidden = !canRetry;
}

function showButtons(game) {
  const { texts } = game;
  const [code, name] = OTHER_LANGUAGE[game.language];
  Object.assign($("language"), { lang: code, textContent: code.toUpperCase(), title: name });
  $("language").setAttribute("aria-label", name);
  const restart = game.at_stake || game.ladders.length === 1 ? texts.give_up_title : texts.ladder;
  $("give-up").textContent = game.ladder ? restart : texts.start_again;
  $("give-up").disabled = !game.at_stake && game.ladders.length === 1; // there is none to choose
  $("practice").setAttribute("aria-pressed", game.practice);
  $("practice").title = texts.practice_note;

  const before = $("actions").innerText;
  $("next").textContent = game.run_over ? texts.new_run : texts.next_round;
  $("next").hidden = !game.winner;
  $("review").hidden = !game.can_review;
  $("review").classList.toggle("kept", game.review_kept);
  $("hint").hidden = !game.practice || Boolean(game.winner);
  $("undo").hidden = !game.practice;
  if (before && $("actions").innerText !== before) guard($("actions"));
}

export function showGame(game) {
  const { texts } = game;
  document.documentElement.lang = texts.language;
  for (const node of document.querySelectorAll("[data-text]")) {
    node.textContent = texts[node.dataset.text];
  }
  for (const node of document.querySelectorAll("[data-label]")) {
    node.setAttribute("aria-label", texts[node.dataset.label]);
  }
  const figures = game.figures.filter(({ key }) => key !== "last_move"); // it is on the board
  $("figures").className = game.ladder ? "" : "rounds";
  $("figures").replaceChildren(...figures.map(({ key, value }) => {
    const figure = element("div", {}, element("dt", {}, texts[key]), element("dd", {}, value));
    figure.dataset.key = key;
    return figure;
  }));
  $("rules").querySelector("ul").replaceChildren(...rulesOf(game));
  showButtons(game);
  $("news").className = game.winner;
  notify(game.notices.join(" "));
  drawTable(parts, game.table, texts);
  mark("line", game.line, places);
  mark("recent", [game.ai_move?.target], parts.board.children);
  mark("left", [game.ai_move?.source], parts.board.children);
  $("unloaded").hidden = true;
  $("game").hidden = false;
}

// The piece that is picked up and where it can go, with the hint or else the AI's last move.
export function showChoice(game, source, hint) {
  const moves = game.moves.filter((move) => move.source === source);
  mark("source", [source], places);
  mark("target", moves.map((move) => move.target), places);
  mark("hinted", [hint?.source, hint?.target], places);
  for (const place of places) {
    const own = game.moves.some((move) => move.source === Number(place.dataset.source));
    place.setAttribute("aria-pressed", place.classList.contains("source"));
    place.setAttribute("aria-disabled", !own && !place.matches(".target, .hinted"));
  }
  const last = { kind: "last", side: "light", ...game.ai_move };
  showArrows(hint ? [{ kind: "hint", side: "dark", ...hint }] : source === null ? [last] : []);
}

// Plays moves out, unless or until there is a `hurry`.
export async function showSteps({ steps, texts }, hurry) {
  for (const className of ["line", "recent", "left"]) mark(className, [], places);
  showArrows([]);
  for (const step of steps) await animateMove(step, (table) => drawTable(parts, table, texts), hurry);
}

// How far the review's table has come, on the review's button; null when none is being built.
export function showProgress(share) {
  $("progress").textContent = share === null ? "" : ` ${Math.floor(100 * share)}%`;
}
