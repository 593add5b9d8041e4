// Moves as arrows over a table, and a threatened line as a stroke.

import { placeIn } from "./table.js";

const SVG = "http://www.w3.org/2000/svg";

// An outline from (0, 0) along the x axis. Its measures are shares of a cell.
function outline(length, cell, pointed) {
  const [half, gap, head] = [0.035 * cell, 0.27 * cell, 0.19 * cell];
  const tip = length - gap;
  const edge = pointed
    ? [[gap * 0.8, half], [tip - head, half], [tip - head, 3.4 * half], [tip, 0]]
    : [[-gap, half * 0.8], [length + gap, half * 0.8]];
  return [...edge, ...edge.map(([x, y]) => [x, -y]).reverse()].join(" ");
}

// Gives `show(arrows)`, which replaces them. Each has a `kind`, a `source` and a `target`, and a
// `side` if it is a move.
export function arrowsOver(table, parts) {
  const layer = table.appendChild(document.createElementNS(SVG, "svg"));
  layer.classList.add("arrows");
  layer.setAttribute("aria-hidden", true);
  let shown = [];

  function centre(place) {
    const [box, origin] = [place, layer].map((node) => node.getBoundingClientRect());
    return [box.left + box.width / 2 - origin.left, box.top + box.height / 2 - origin.top];
  }

  function shape({ kind, side, source, target }) {
    const cell = placeIn(parts.board, target);
    const [x, y] = centre(placeIn(source < 9 ? parts.board : parts[side], source));
    const [toX, toY] = centre(cell);
    const degrees = (Math.atan2(toY - y, toX - x) * 180) / Math.PI;
    const drawn = document.createElementNS(SVG, "polygon");
    drawn.classList.add(kind);
    drawn.setAttribute("points", outline(Math.hypot(toX - x, toY - y), cell.offsetWidth, side));
    drawn.setAttribute("transform", `translate(${x} ${y}) rotate(${degrees})`);
    return drawn;
  }

  function show(arrows) {
    shown = arrows.filter((arrow) => arrow.target !== undefined);
    layer.replaceChildren(...shown.map(shape));
  }

  new ResizeObserver(() => show(shown)).observe(table);
  return show;
}
