// A finished round, a move at a time, as Python judges it.

import { arrowsOver } from "./arrows.js";
import { askBuild, dialog } from "./dialog.js";
import { parseMove } from "./gobblers.js";
import { positionsOf, roundOf } from "./run.js";
import { rounds, saveRounds } from "./saved.js";
import { notify, tellTrouble, winningLine } from "./screen.js";
import { ask, pause } from "./site.js";
import { $, element, tableIn } from "./table.js";
import { say, sourceOf, targetOf } from "./words.js";

const POLL_MS = 700;
const KINDS = ["threat", "stopped", "uncovered", "played", "better"];

let watching = false;

const button = (className, onclick, ...content) =>
  element("button", { type: "button", className, onclick }, ...content);

// What is drawn over one position: the other side's lines, the move, and any better one.
function arrowsAt(positions, at, { played, better, threats, stopped }) {
  const hasLost = at === positions.length - 2 && winningLine(positions.at(-1)).length > 0;
  const lineKind = hasLost ? "uncovered" : stopped ? "stopped" : "threat";
  const line = (cells) => ({ kind: lineKind, cells, source: cells[0], target: cells[2] });
  const arrow = ([kind, move]) => {
    const [source, target] = [sourceOf(move), targetOf(move)];
    return { kind, cells: [target], side: positions[at].mover, source, target };
  };
  const moves = Object.entries({ played, better }).filter(([, move]) => move !== null);
  return [...threats.map(line), ...moves.map(arrow)];
}

async function showReview(run, { news, marks, lead, plain }) {
  const positions = positionsOf(run), moves = run.moves.map(parseMove), last = moves.length;
  const table = tableIn(element("div", { className: "table" }), "div");
  const showArrows = arrowsOver(table);
  const legend = element("p", { className: "legend" }), words = element("p", { role: "status" });
  const back = button("repeats", () => go(at - 1), say("back"));
  const forward = button("repeats", () => go(at + 1), say("forward"));
  const jump = button("link", () => go(at === plain ? lead : plain));
  let at;

  function go(index) {
    at = Math.max(0, Math.min(index, last));
    const arrows = arrowsAt(positions, at, { played: moves[at] ?? null, ...marks[at] });
    const cellsOf = (name) => arrows.flatMap((arrow) => (arrow.kind === name ? arrow.cells : []));
    table.draw(positions[at], true);
    table.mark("line", winningLine(positions[at]));
    for (const name of KINDS) table.mark(name, cellsOf(name));
    showArrows(arrows);
    legend.replaceChildren(...KINDS.filter((name) => cellsOf(name).length).map((name) =>
      element("span", { className: name }, say(`legend_${name}`))));
    words.textContent = news[at].join(" ");
    jump.textContent = say(at === plain ? "lead_slip" : "plain_slip");
    [back.ariaDisabled, forward.ariaDisabled] = [at === 0, at === last];
  }

  go(lead);
  $("dialog").onkeydown = ({ key }) => go(at + ({ ArrowLeft: -1, ArrowRight: 1 }[key] ?? 0));
  const stage = element("div", { className: "stage" }, table.node);
  const body = [stage, legend, words, ...(plain === null ? [] : [jump])];
  const title = say("review_of", { round: roundOf(run) });
  await dialog(title, body, { more: [back, forward], kind: "review" });
  $("dialog").onkeydown = null;
}

// The badge on the review's button counts the rounds that were asked for and not yet seen.
const showWaiting = () => ($("badge").textContent = rounds("asked").length || "");

// Follows the building of the solver's table, while play goes on.
export async function watchBuild() {
  const [run] = rounds("asked");
  if (watching || !run) return;
  watching = true;
  try {
    let found;
    while (typeof (found = await ask("review", run)).building === "number") {
      $("badge").textContent = `${Math.floor(100 * found.building)}%`;
      await pause(POLL_MS);
    }
    if (found.news) notify(say("review_ready"));
  } finally {
    watching = false;
    showWaiting();
  }
}

// Opens the rounds that were asked for, the oldest first, and then the latest.
export async function review() {
  const [latest] = rounds("last"), run = rounds("asked")[0] ?? latest;
  if (!run) return notify(say("nothing_to_review"));
  const found = await ask("review", run);
  const without = (one) => rounds("asked").filter((r) => JSON.stringify(r) !== JSON.stringify(one));
  if (found.news) {
    saveRounds("asked", without(run));
    showWaiting();
    return $("dialog").open || showReview(run, found);
  }
  if (found.building === null && !(await askBuild())) return;
  saveRounds("asked", [...without(latest), latest]);
  await ask("review", run, { build: true });
  notify(say("play_meanwhile"));
  tellTrouble();
  await watchBuild();
}
