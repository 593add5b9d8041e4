// When a tap counts: none reaches what has just come under the finger, and none is lost to a wait.

const DOUBLE_TAP_MS = 500;

const guards = new Map();
const waiting = new Map(); // tasks by their node, in the order of their taps
let running = null;

// For as long as a double tap takes, taps on a node and on all inside it hit nothing.
export function guard(node) {
  node.classList.add("guarded");
  clearTimeout(guards.get(node));
  guards.set(node, setTimeout(() => node.classList.remove("guarded"), DOUBLE_TAP_MS));
}

async function run(node, task, late) {
  running = { node, since: performance.now(), hurry: new AbortController() };
  document.body.setAttribute("aria-busy", true);
  try {
    if (!node.hidden) await task({ late, hurry: running.hurry.signal });
  } finally {
    running = null;
    document.body.setAttribute("aria-busy", false);
    const [next] = waiting;
    if (next && waiting.delete(next[0])) run(...next, true);
  }
}

// Runs one task at a time. One that has to wait is told that it is `late`, and it signals `hurry`
// to the one under way.
export function inTurn(node, task) {
  if (!running) return run(node, task, false);
  waiting.delete(node);
  waiting.set(node, task);
  running.hurry.abort();
}

export const dropWaitingTaps = () => waiting.clear();

// The second half of a double tap does not count while the first is still at work.
export function onTap(node, task) {
  node.onclick = () => {
    const again = running?.node === node && performance.now() - running.since < DOUBLE_TAP_MS;
    if (!again) inTurn(node, task);
  };
}
