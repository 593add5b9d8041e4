// What the page says, in the language that is chosen.

import { CELL_NAMES } from "./gobblers.js?33a162e8394a";

const SIZES = { s: "small", m: "medium", l: "large" };

export let language;
let texts;

export function speak(chosen, catalogue) {
  [language, texts] = [chosen, catalogue];
}

export const say = (key, fields = {}) => texts[key].replace(/{(\w+)}/g, (_, name) => fields[name]);
export const sizeName = (letter) => say(SIZES[letter.toLowerCase()]);
export const sourceOf = (move) => Math.floor(move / 9);
export const targetOf = (move) => move % 9;

// The top piece of a cell, 0 to 8, or the mover's piece of a tray's size, 9 to 11.
export const pieceAt = ({ stacks, mover }, source) =>
  source < 9 ? stacks[source].slice(-1) : (mover === "dark" ? "SML" : "sml")[source - 9];

export function inWords(position, move) {
  const [source, target] = [sourceOf(move), targetOf(move)].map((cell) => CELL_NAMES[cell]);
  const size = sizeName(pieceAt(position, sourceOf(move)));
  return say(source ? "from_cell" : "from_tray", { size, source, target });
}
