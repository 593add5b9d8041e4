// The review's moves as arrows over a table, and a line as a stroke.

const SVG = "http://www.w3.org/2000/svg";

// An outline from (0, 0) along the x axis. Its measures are shares of a cell.
function outline(length, cell, pointed) {
  const [half, gap, head] = [0.04 * cell, 0.27 * cell, 0.19 * cell];
  const tip = length - gap;
  const edge = pointed
    ? [[gap * 0.8, half], [tip - head, half], [tip - head, 3 * half], [tip, 0]]
    : [[-gap, half * 0.8], [length + gap, half * 0.8]];
  return [...edge, ...edge.map(([x, y]) => [x, -y]).reverse()].join(" ");
}

// Gives `show(arrows)`, which replaces them. Each has a `kind`, a `source` and a `target`, and a
// `side` if it is a move.
export function arrowsOver(table) {
  const layer = table.node.appendChild(document.createElementNS(SVG, "svg"));
  layer.classList.add("arrows");
  layer.ariaHidden = true;
  let shown = [];

  function shape({ kind, side, source, target }) {
    const cell = table.place(target);
    const [[x, y], [toX, toY]] = [table.place(source, side), cell].map(table.middle);
    const degrees = (Math.atan2(toY - y, toX - x) * 180) / Math.PI;
    const drawn = document.createElementNS(SVG, "polygon");
    drawn.classList.add(kind);
    drawn.setAttribute("points", outline(Math.hypot(toX - x, toY - y), cell.offsetWidth, side));
    drawn.setAttribute("transform", `translate(${x} ${y}) rotate(${degrees})`);
    return drawn;
  }

  function show(arrows) {
    shown = arrows;
    layer.replaceChildren(...shown.map(shape));
  }

  new ResizeObserver(() => show(shown)).observe(table.node);
  return show;
}
