// A finished round, a move at a time.

import { arrowsOver } from "./arrows.js";
import { dialog } from "./dialog.js";
import { $, buildBoard, buildTray, drawTable, element, mark } from "./table.js";

// Resolves when it is closed.
export async function showReview({ steps, lead, earlier }, texts) {
  const [light, board, dark] = ["tray light", "board", "tray dark"]
    .map((className) => element("div", { className }));
  buildBoard(board, "div");
  for (const tray of [light, dark]) buildTray(tray, "div");
  const table = element("div", { className: "table" }, light, board, dark);
  const showArrows = arrowsOver(table, { light, board, dark });
  const words = element("p", { role: "status" });
  const legend = element("p", { className: "legend" });
  let at;

  function go(index) {
    at = Math.max(0, Math.min(index, steps.length - 1));
    const { side, played, better, threats, line, news } = steps[at];
    drawTable({ light, board, dark }, steps[at].table, texts);
    words.textContent = news.join(" ");
    mark("line", line, board.children);
    mark("threat", threats.flat(), board.children);
    mark("played", [played?.target], board.children);
    mark("better", [better?.target], board.children);
    const arrows = [
      ...threats.map(([source, , target]) => ({ kind: "threat", source, target })),
      { kind: "played", side, ...played },
      { kind: "better", side, ...better },
    ].filter(({ target }) => target !== undefined);
    showArrows(arrows);
    legend.replaceChildren(...[...new Set(arrows.map(({ kind }) => kind))].map((kind) =>
      element("span", { className: kind }, texts[`legend_${kind}`])));
    $("back").setAttribute("aria-disabled", at === 0);
    $("forward").setAttribute("aria-disabled", at === steps.length - 1);
  }

  $("back").onclick = () => go(at - 1);
  $("forward").onclick = () => go(at + 1);
  $("dialog").onkeydown = ({ key }) => go(at + ({ ArrowLeft: -1, ArrowRight: 1 }[key] ?? 0));
  go(lead);
  const title = earlier ? texts.review_earlier : texts.review_title;
  await dialog(texts, title, [table, element("div", {}, legend, words)], null, "review");
  $("dialog").onkeydown = null;
}
