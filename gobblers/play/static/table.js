// Draws a table (stacks and trays) and animates a move on it.
// A source is a cell, 0 to 8, or a tray's size, 9 to 11.

import { cellName, fill, sizeOf } from "./words.js";

const CELL_ORDER = [6, 7, 8, 3, 4, 5, 0, 1, 2];
const calm = matchMedia("(prefers-reduced-motion: reduce)");

export const $ = (id) => document.getElementById(id);
const isDark = (letter) => letter < "a";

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

function describe(letter, texts) {
  return fill(texts[isDark(letter) ? "yours" : "theirs"], { size: sizeOf(letter, texts) });
}

function place(tag, className, source) {
  const made = element(tag, { className });
  made.dataset.source = source;
  if (tag !== "button") made.setAttribute("role", "img");
  return made;
}

export function buildBoard(board, tag) {
  for (const cell of CELL_ORDER) {
    board.appendChild(place(tag, "cell", cell)).dataset.name = cellName(cell);
  }
}

export function buildTray(tray, tag) {
  tray.append(...[9, 10, 11].map((source) => place(tag, "slot", source)));
}

export const placeIn = (parent, source) => parent.querySelector(`[data-source="${source}"]`);

export function mark(className, sources, places) {
  for (const one of places) {
    one.classList.toggle(className, sources.includes(Number(one.dataset.source)));
  }
}

function drawBoard(board, stacks, texts) {
  stacks.forEach((stack, index) => {
    const [top, ...under] = [...stack].reverse();
    const cell = placeIn(board, index);
    let label = top ? describe(top, texts) : texts.empty;
    cell.replaceChildren(...(top ? [piece(top)] : []));
    if (under.length) {
      cell.prepend(element("span", { className: "covered" }, ...under.map(piece)));
      const pieces = under.map((letter) => describe(letter, texts)).join(", ");
      label += `, ${fill(texts.covering, { pieces })}`;
    }
    cell.setAttribute("aria-label", `${cellName(index)}: ${label}`);
  });
}

function drawTray(tray, kinds, letters, texts) {
  [...kinds].forEach((letter, size) => {
    const held = [...letters].filter((other) => other === letter);
    const slot = placeIn(tray, 9 + size);
    slot.replaceChildren(...held.map(piece));
    slot.setAttribute("aria-label", `${describe(letter, texts)}: ${held.length}`);
  });
}

export function drawTable({ board, dark, light }, table, texts) {
  drawBoard(board, table.stacks, texts);
  drawTray(dark, "SML", table.dark, texts);
  drawTray(light, "sml", table.light, texts);
  [dark.dataset.name, light.dataset.name] = [texts.your_side, texts.ai_side];
}

function finished(animation, hurry) {
  hurry.onabort = () => animation.finish();
  if (hurry.aborted) animation.finish();
  return animation.finished;
}

// Lifts the piece, so that what it covered shows, and lands it on whatever it covers next.
export async function animateMove({ move, side, before, after }, draw, hurry) {
  if (calm.matches || document.hidden) return;
  draw(before);
  const board = $("board");
  const origin = placeIn(move.source < 9 ? board : $(side), move.source);
  const from = origin.lastElementChild.getBoundingClientRect();
  const to = placeIn(board, move.target).getBoundingClientRect();
  draw({ ...after, stacks: after.stacks.with(move.target, before.stacks[move.target]) });

  const flying = document.body.appendChild(piece(after.stacks[move.target].at(-1)));
  flying.classList.add("flying");
  const { width } = flying.getBoundingClientRect();
  const frame = (box, rise, scale) => ({
    left: `${box.left + (box.width - width) / 2}px`,
    top: `${box.top + (box.height - width) / 2 - rise * to.height}px`,
    transform: `scale(${scale})`,
  });
  const path = [frame(from, 0, from.width / width), frame(from, 0.2, 1.1), frame(to, 0.35, 1.15)];
  const timing = { duration: 460, easing: "ease-in-out", fill: "both" };
  await finished(flying.animate([...path, frame(to, 0, 1)], timing), hurry);
  flying.remove();
  draw(after);
  const gulp = before.stacks[move.target] ? "scale(1.2, 0.78)" : "scale(1.06, 0.94)";
  const landed = placeIn(board, move.target).lastElementChild;
  await finished(landed.animate([{}, { transform: gulp }, {}], 170), hurry);
}
