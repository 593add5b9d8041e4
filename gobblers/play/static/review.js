// A finished round, a move at a time, as Python judges it.

import { arrowsOver } from "./arrows.js";
import { dialog, paragraph } from "./dialog.js";
import { pause } from "./game.js";
import { parseMove } from "./gobblers.js";
import { positionsOf, roundOf } from "./run.js";
import { rounds, saveRounds } from "./saved.js";
import { notify, tellTrouble, winningLine } from "./screen.js";
import { ask } from "./site.js";
import { $, element, tableIn } from "./table.js";
import { say, sourceOf, targetOf } from "./words.js";

const POLL_MS = 700;
const KINDS = ["threat", "uncovered", "played", "better"];

let watching = false;

const button = (className, onclick, ...content) =>
  element("button", { type: "button", className, onclick }, ...content);

async function showReview(run, { news, marks, lead, plain }) {
  const positions = positionsOf(run), last = run.moves.length;
  const table = tableIn(element("div", { className: "table" }), "div"), showArrows = arrowsOver(table);
  const legend = element("p", { className: "legend" }), words = element("p", { role: "status" });
  const back = button("repeats", () => go(at - 1), say("back"));
  const forward = button("repeats", () => go(at + 1), say("forward"));
  const jump = button("link", () => go(at === plain ? lead : plain));
  let at;

  function go(index) {
    at = Math.max(0, Math.min(index, last));
    const { better, threats } = marks[at], played = at < last ? parseMove(run.moves[at]) : null;
    const side = positions[at].mover, lostAtOnce = at === last - 1 && threats.length > 0
      && winningLine(positions[last]).length > 0;
    const kind = lostAtOnce ? "uncovered" : "threat";
    const arrows = [
      ...threats.map((cells) => ({ kind, cells, source: cells[0], target: cells[2] })),
      ...Object.entries({ played, better }).filter(([, move]) => move !== null).map(([name, move]) =>
        ({ kind: name, cells: [targetOf(move)], side, source: sourceOf(move), target: targetOf(move) })),
    ];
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
  await dialog(say("review_of", { round: roundOf(run) }), body, { more: [back, forward], kind: "review" });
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
  const question = [say("review"), [paragraph(say("review_ask"))], { yes: say("build"), no: say("cancel") }];
  if (found.building === null && !(await dialog(...question))) return;
  saveRounds("asked", [...without(latest), latest]);
  await ask("review", run, { build: true });
  notify(say("play_meanwhile"));
  tellTrouble();
  await watchBuild();
}
