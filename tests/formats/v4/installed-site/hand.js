// Fingers, the mouse and the keys: which taps count, dragging, and moving the focus.

const DOUBLE_TAP = { ms: 450, pixels: 30 };
const DRAG_PIXELS = 12;
const ARROWS = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -3, ArrowDown: 3 };

const distance = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);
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

const sourceIn = (place) => Number(place.dataset.source);

// `grab(source)` gives the letter of a piece that may be dragged. `drop(source)` is told the place
// where it was let go, or null.
function allowDragging(table, place, { grab, drop }) {
  let down = null, carried = null;

  function letGo(event, under) {
    if (event.pointerId !== down?.pointerId) return;
    down = null;
    if (!carried) return;
    carried.remove();
    place.classList.remove("carried");
    [carried, lastTap] = [null, event]; // the click that may follow is part of the drag
    drop(table.places.includes(under) ? sourceIn(under) : null);
  }

  place.onpointerdown = (event) => {
    if (event.button || !event.isPrimary) return;
    down = event;
    place.setPointerCapture(event.pointerId);
  };
  place.onpointermove = (event) => {
    if (event.pointerId !== down?.pointerId) return;
    const letter = !carried && distance(event, down) > DRAG_PIXELS && grab(sourceIn(place));
    if (letter) carried = table.lift(letter);
    if (!carried) return;
    const { left, top } = table.node.getBoundingClientRect();
    carried.style.translate = `${event.clientX - left}px ${event.clientY - top}px`;
    place.classList.add("carried");
  };
  place.onpointerup = (event) =>
    letGo(event, document.elementFromPoint(event.clientX, event.clientY));
  place.onpointercancel = (event) => letGo(event, null);
}

export function handle(table, { tap, grab, drop }) {
  table.places.forEach((place, index) => {
    place.onclick = () => tap(sourceIn(place));
    place.onkeydown = (event) => {
      if (!(event.key in ARROWS)) return;
      event.preventDefault();
      table.places[index + ARROWS[event.key]]?.focus();
    };
    allowDragging(table, place, { grab, drop });
  });
}
