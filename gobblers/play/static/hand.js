// Fingers, the mouse and the keys: which taps count, dragging, and moving the focus.

import { calm } from "./table.js";

const DOUBLE_TAP = { ms: 450, pixels: 30 };
const DRAG_PIXELS = 12;
const GLIDE_MS = 180;
const MIDDLE_CELL = 4;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const distance = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);
const sourceIn = (place) => Number(place.dataset.source);
const pressOf = ({ pointerId, clientX, clientY }) => ({ pointerId, clientX, clientY });
const clamp = (value, least, most) => Math.max(least, Math.min(value, most));
let lastTap = null;

// A double tap counts once, whatever has come under the finger meanwhile. Only a button marked
// `repeats` takes taps as fast as they come, and so do two different places on the table.
addEventListener("click", (tap) => {
  if (!tap.detail || tap.target.matches("input")) return; // a key, or a label passing its tap on
  const soon = lastTap && tap.timeStamp - lastTap.timeStamp < DOUBLE_TAP.ms;
  const repeats = tap.target === lastTap?.target && tap.target.matches(".repeats");
  const [from, to] = [lastTap, tap].map((each) => each?.target.closest("[data-source]"));
  const goesOn = repeats || (from && to && from !== to);
  if (soon && distance(tap, lastTap) < DOUBLE_TAP.pixels && !goesOn) {
    tap.stopPropagation();
    tap.preventDefault();
  } else lastTap = tap;
}, true);

function centreOf(node) {
  const { left, top, width, height } = node.getBoundingClientRect();
  return { clientX: left + width / 2, clientY: top + height / 2 };
}

function contains(node, { clientX, clientY }) {
  const { left, top, right, bottom } = node.getBoundingClientRect();
  return clientX >= left && clientX <= right && clientY >= top && clientY <= bottom;
}

// The place for which `cost` is least, among those for which that is finite.
function cheapest(places, cost) {
  const candidates = places.filter((place) => Number.isFinite(cost(place)));
  return candidates.sort((a, b) => cost(a) - cost(b))[0] ?? null;
}

// The place that a pointer means. Anywhere on the board, that is the nearest cell.
function placeAt(table, pointer) {
  const cells = [...table.board.children];
  if (!contains(table.board, pointer)) {
    return table.places.find((place) => contains(place, pointer)) ?? null;
  }
  return cheapest(cells, (cell) => distance(centreOf(cell), pointer));
}

// The place that lies next to another in a direction, however the table is laid out. It must begin
// past the other's edge, and the straighter ahead it lies, the better.
function neighbourOf(table, place, [right, down]) {
  const from = centreOf(place);
  const edge = Math.abs(right * place.offsetWidth + down * place.offsetHeight) / 2;
  return cheapest(table.places, (other) => {
    const to = centreOf(other);
    const [x, y] = [to.clientX - from.clientX, to.clientY - from.clientY];
    const [ahead, aside] = [x * right + y * down, Math.abs(x * down + y * right)];
    const isInLine = aside < Math.abs(down * place.offsetWidth + right * place.offsetHeight) * 0.75;
    return ahead > edge && isInLine ? ahead + 2 * aside : Infinity;
  });
}

// Holds a piece under the pointer, but within the window, which it would otherwise widen.
function hold(table, piece, { clientX, clientY }) {
  const { left, top } = table.node.getBoundingClientRect();
  const { clientWidth, clientHeight } = document.documentElement;
  const half = piece.getBoundingClientRect().width / 2;
  const x = clamp(clientX, half, clientWidth - half);
  const y = clamp(clientY, half, clientHeight - half);
  piece.style.translate = `${x - left}px ${y - top}px`;
}

async function glideBack(table, piece, place) {
  const [x, y] = table.middle(place.lastElementChild ?? place);
  const home = { translate: `${x}px ${y}px`, scale: 1 };
  if (!calm.matches) await piece.animate(home, { duration: GLIDE_MS, easing: "ease-out" }).finished;
}

// `grab(source)` gives the letter of a piece that may be dragged. `drop(source)` is told the place
// where it was let go, or null, and returns whether that made a move.
//
// No place captures the pointer, since a press that is released elsewhere would then click on it.
function allowDragging(table, { grab, drop }) {
  let down = null; // the press on a place, while it lasts
  let carried = null;

  async function letGo(event, under) {
    if (event.pointerId !== down?.pointerId) return;
    const [origin, piece] = [down.place, carried];
    [down, carried] = [null, null];
    if (!piece) return;
    swallowTheClick();
    table.mark("over", []);
    if (!drop(under && sourceIn(under))) await glideBack(table, piece, origin);
    piece.remove();
    if (origin !== down?.place) origin.classList.remove("carried");
  }

  table.node.addEventListener("pointerdown", (event) => {
    const place = table.places.find((each) => each.contains(event.target));
    if (!event.button && event.isPrimary && place) down = { ...pressOf(event), place };
  });
  addEventListener("pointermove", (event) => {
    if (event.pointerId !== down?.pointerId) return;
    const letter = !carried && distance(event, down) > DRAG_PIXELS && grab(sourceIn(down.place));
    if (letter) carried = table.lift(letter);
    if (!carried) return;
    hold(table, carried, event);
    down.place.classList.add("carried");
    const under = placeAt(table, event);
    table.mark("over", under ? [sourceIn(under)] : []);
  });
  addEventListener("pointerup", (event) => letGo(event, placeAt(table, event)));
  addEventListener("pointercancel", (event) => letGo(event, null));
}

// The click that may follow a drag is part of it.
function swallowTheClick() {
  const untilNextPress = new AbortController();
  const options = { capture: true, signal: untilNextPress.signal };
  addEventListener("click", (click) => click.detail && click.stopPropagation(), options);
  addEventListener("pointerdown", () => untilNextPress.abort(), options);
}

// Calls `putBack` on a tap that begins and ends on nothing that can be played or pressed.
function watchBackground(putBack) {
  const isBackground = ({ target }) => !target.closest("button, dialog, .board, .tray");
  let beganThere = false;
  addEventListener("pointerdown", (event) => (beganThere = isBackground(event)));
  document.documentElement.onclick = (event) => {
    if (beganThere && isBackground(event)) putBack();
  };
}

export function handle(table, hand) {
  for (const place of table.places) {
    place.onclick = () => hand.tap(sourceIn(place));
    place.onkeydown = (event) => {
      if (!Object.hasOwn(ARROWS, event.key)) return;
      event.preventDefault();
      neighbourOf(table, place, ARROWS[event.key])?.focus();
    };
  }
  // From anywhere else on the page, an arrow leads to the middle of the board.
  addEventListener("keydown", ({ key, target }) => {
    const isElsewhere = !table.node.contains(target) && !target.closest("dialog");
    if (Object.hasOwn(ARROWS, key) && isElsewhere) table.place(MIDDLE_CELL).focus();
  });
  allowDragging(table, hand);
  watchBackground(hand.putBack);
}
