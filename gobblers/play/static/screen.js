// Shows a run: the table, the figures, the news and the buttons; and any notice.

import { CELL_NAMES, PLY_LIMIT, linesOf, parseMove, winner } from "./gobblers.js";
import { hasSound } from "./moments.js";
import { followTheHost } from "./release.js";
import * as runs from "./run.js";
import { bestOf, loggedLines, rounds } from "./saved.js";
import { NoAnswer, Refusal, ladderOf, levelOf, notices, site } from "./site.js";
import { read, takeTrouble } from "./storage.js";
import { $, element, tableIn } from "./table.js";
import { inWords, language, say, sourceOf, targetOf } from "./words.js";

const OTHER_LANGUAGE = { en: ["pt", "Português"], pt: ["en", "English"] };

export const table = tableIn($("table"), "button");

export function winningLine(position) {
  const side = winner(position);
  return side === "dark" || side === "light" ? linesOf(position, side)[0] : [];
}

// Hides or shows a button. If it had the focus, the news takes that.
function offer(id, shown) {
  if (!shown && document.activeElement === $(id)) $("news").focus();
  $(id).hidden = !shown;
}

// Replaces the notice. With `again` it offers to try that; without, the next tap takes it away.
export function notify(text, again) {
  $("notice").textContent = text;
  offer("retry", Boolean(again));
  $("retry").onclick = () => {
    notify("");
    again();
  };
}

export const dismissRemark = () => $("retry").hidden && notify("");
export const dismissFailure = () => $("retry").hidden || notify("");

// Tells of trouble with the browser's storage or with Python's files.
export function tellTrouble() {
  const told = [...takeTrouble().map((key) => say(key)), ...notices.splice(0)];
  if (told.length) notify(told.join(" "));
}

// Runs a task. If that fails, it says why and offers to try again.
export async function trying(task, silence = "offline") {
  try {
    await task();
    tellTrouble();
  } catch (error) {
    if (error instanceof NoAnswer) followTheHost();
    else if (!(error instanceof Refusal)) console.error(error);
    const why = say(error instanceof NoAnswer ? silence : "broken");
    notify(error instanceof Refusal ? error.message : why, () => trying(task, silence));
  }
}

export function tell(...parts) {
  const news = element("div", {}, ...parts);
  if (news.innerHTML !== $("news").firstElementChild?.innerHTML) $("news").replaceChildren(news);
}

// The side to move has won only if the other uncovered its line, perhaps while making one.
function wayOfWinning(position) {
  if (winner(position) !== position.mover) return "";
  const bothHaveLines = ["dark", "light"].every((side) => linesOf(position, side).length);
  return bothHaveLines ? "_both" : "_uncovered";
}

function resultOf(run) {
  const position = runs.positionOf(run), result = winner(position);
  const line = winningLine(position).map((cell) => CELL_NAMES[cell]).join("-");
  const how = say(`result_${result}${wayOfWinning(position)}`, { line });
  const end = runs.isOver(run) ? [" ", say("run_over", { streak: runs.streakOf(run) })] : [];
  const best = run.newBest ? [element("mark", {}, `★ ${say("new_best")}`), " "] : [];
  return [element("b", {}, say(`headline_${result}`)), " ", ...best, how, element("span", {}, ...end)];
}

// What has just happened, and whose turn it is.
export function newsOf(run) {
  if (runs.winnerOf(run)) return resultOf(run);
  if (runs.isAisTurn(run)) return [element("span", { className: "thinking" }, say("thinking"))];
  if (!run.moves.length) return [say(read("taught", Boolean) ? "you_start" : "goal")];
  const move = inWords(runs.positionsOf(run).at(-2), parseMove(run.moves.at(-1)));
  return [`${say("ai_played", { move })} ${say("your_turn")}`];
}

function showHeader(run) {
  document.documentElement.lang = say("language");
  for (const node of document.querySelectorAll("[data-text]")) {
    node.textContent = say(node.dataset.text);
  }
  for (const node of document.querySelectorAll("[data-label]")) {
    node.title = node.ariaLabel = say(node.dataset.label);
  }
  const [lang, name] = OTHER_LANGUAGE[language];
  Object.assign($("language"), { lang, title: name, ariaLabel: name });
  $("language").textContent = lang.toUpperCase();
  $("sound").ariaPressed = hasSound();
  $("difficulty").textContent =
    run.ladder ? say(`ladder_${run.ladder}`) : say("against", { name: site.python.opponent });
}

function showFigures(run) {
  const level = run.ladder && `${levelOf(run)}/${ladderOf(run).streaks.length}`;
  const figures = run.ladder
    ? { streak: runs.streakOf(run), best: bestOf(run), tier: level }
    : { score: runs.scoreOf(run), round: runs.roundOf(run) };
  figures.plies_left = PLY_LIMIT - run.moves.length;
  $("figures").replaceChildren(...Object.entries(figures).map(([key, value]) =>
    element("div", { id: key }, element("dt", {}, say(key)), element("dd", {}, value))));
  $("best")?.classList.toggle("new", run.newBest);
}

function showButtons(run) {
  const result = runs.winnerOf(run), atStake = runs.isAtStake(run);
  const choice = site.ladders.length > 1 && !atStake;
  $("next").textContent = say(runs.isOver(run) ? "new_run" : "next_round");
  offer("next", Boolean(result));
  offer("undo", run.practice);
  offer("hint", run.practice);
  offer("review", Boolean(site.python));
  offer("save", !site.python);
  $("save").ariaDisabled = !loggedLines().length;
  $("undo").ariaDisabled = !runs.undone(run);
  $("hint").ariaDisabled = Boolean(result);
  $("review").ariaDisabled = !rounds("last").length;
  $("practice").ariaPressed = run.practice;
  $("restart").ariaDisabled = !atStake && !choice;
  $("restart").querySelector("use").setAttribute("href", choice ? "#steps" : "#flag");
  $("restart").querySelector("span").textContent =
    say(choice ? "ladder" : run.ladder ? "give_up_title" : "start_again");
}

export function showRun(run) {
  const [before, position] = [runs.positionsOf(run).at(-2), runs.positionOf(run)];
  const ais = before?.mover === "light" ? [parseMove(run.moves.at(-1))] : [];
  showHeader(run);
  showFigures(run);
  showButtons(run);
  $("game").dataset.result = winner(position);
  table.draw(position, run.practice);
  table.mark("line", winningLine(position));
  table.mark("recent", ais.map(targetOf));
  table.mark("left", ais.map(sourceOf).filter((source) => source < 9));
}

// The piece that is picked up, where it can go, and the hint.
export function showChoice(source, moves, hint) {
  table.mark("target", moves.filter((move) => sourceOf(move) === source).map(targetOf));
  table.mark("own", moves.map(sourceOf));
  table.mark("hinted", hint === null ? [] : [sourceOf(hint), targetOf(hint)]);
  for (const place of table.places) place.ariaPressed = Number(place.dataset.source) === source;
}
