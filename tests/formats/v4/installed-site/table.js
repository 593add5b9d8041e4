// A table: the board and both trays. A source is a cell, 0 to 8, or a tray's size, 9 to 11.

import { CELL_NAMES, play, tray } from "./gobblers.js?33a162e8394a";
import { pieceAt, say, sizeName, sourceOf, targetOf } from "./words.js?33a162e8394a";

const CELL_ORDER = [6, 7, 8, 3, 4, 5, 0, 1, 2];

export const calm = matchMedia("(prefers-reduced-motion: reduce)");
export const $ = (id) => document.getElementById(id);
export const isDark = (letter) => /[SML]/.test(letter);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function piece(letter) {
  const drawn = $("piece").content.firstElementChild.cloneNode(true);
  drawn.classList.add(letter.toLowerCase(), isDark(letter) ? "dark" : "light");
  return drawn;
}

const describe = (letter) => say(isDark(letter) ? "yours" : "theirs", { size: sizeName(letter) });

function part(className, sources, tag) {
  const places = sources.map((source) => {
    const place = element(tag, { className: source < 9 ? "cell" : "slot" });
    Object.assign(place.dataset, { source }, source < 9 && { name: CELL_NAMES[source] });
    return tag === "button" ? place : Object.assign(place, { role: "img" });
  });
  return element("div", { className, role: "group" }, ...places);
}

// Builds a table inside a node. The player's places are elements of that `tag`.
export function tableIn(node, tag) {
  const parts = {
    light: part("tray light", [9, 10, 11], "div"),
    board: part("board", CELL_ORDER, tag),
    dark: part("tray dark", [9, 10, 11], tag),
  };
  node.append(...Object.values(parts));
  const places = [...parts.board.children, ...parts.dark.children];
  const place = (source, side = "dark") =>
    parts[source < 9 ? "board" : side].querySelector(`[data-source="${source}"]`);

  // The middle of an element, measured from the table's corner.
  function middle(inner) {
    const [box, origin] = [inner, node].map((each) => each.getBoundingClientRect());
    return [box.left + box.width / 2 - origin.left, box.top + box.height / 2 - origin.top];
  }

  function mark(className, sources) {
    for (const one of places) {
      one.classList.toggle(className, sources.includes(Number(one.dataset.source)));
    }
  }

  function drawCell(cell, stack) {
    const [top, ...under] = [...stack].reverse();
    const covered = element("span", { className: "covered" }, ...under.map(piece));
    place(cell).replaceChildren(...(under.length ? [covered] : []), ...(top ? [piece(top)] : []));
    const pieces = under.map(describe).join(", ");
    const over = pieces && `, ${say("covering", { pieces })}`;
    place(cell).ariaLabel = `${CELL_NAMES[cell]}: ${top ? describe(top) : say("empty")}${over}`;
  }

  function draw(position, reveal) {
    position.stacks.forEach((stack, cell) => drawCell(cell, reveal ? stack : stack.slice(-1)));
    for (const [side, letters, whose] of [["dark", "SML", "your"], ["light", "sml", "ai"]]) {
      [...letters].forEach((letter, size) => {
        const held = [...tray(position, side)].filter((other) => other === letter);
        place(9 + size, side).replaceChildren(...held.map(piece));
        place(9 + size, side).ariaLabel = `${describe(letter)}: ${held.length}`;
      });
      parts[side].dataset.name = say(`${whose}_side`);
      parts[side].ariaLabel = say(`${whose}_tray`);
    }
    parts.board.ariaLabel = say("board");
  }

  // A piece above the table, whose `translate` says where its middle is.
  function lift(letter) {
    const lifted = node.appendChild(piece(letter));
    lifted.classList.add("flying");
    return lifted;
  }

  // Lifts a piece, so that what it covered shows, and lands it. `signal` cuts that short.
  async function animate(before, move, { reveal, duration, signal }) {
    const [source, target, after] = [sourceOf(move), targetOf(move), play(before, move)];
    if (duration && !calm.matches && !document.hidden) {
      const origin = place(source, before.mover);
      const [[x, y], [toX, toY]] = [origin.lastElementChild, place(target)].map(middle);
      draw(after, reveal);
      drawCell(target, reveal ? before.stacks[target] : pieceAt(before, target));
      const flying = lift(pieceAt(before, source));
      const path = { translate: [`${x}px ${y}px`, `${toX}px ${toY}px`], scale: [1, 1.25, 1] };
      const flight = flying.animate(path, { duration, easing: "ease-in-out", fill: "both" });
      signal.onabort = () => flight.finish();
      await flight.finished;
      flying.remove();
    }
  }

  // The piece that has just landed swallows what it covers.
  function gulp(cell, covers) {
    const scale = [1, covers ? "1.22 0.76" : "1.08 0.92", 1];
    if (!calm.matches) place(cell).lastElementChild.animate({ scale }, covers ? 260 : 160);
  }

  return { node, places, place, middle, mark, draw, lift, animate, gulp };
}
