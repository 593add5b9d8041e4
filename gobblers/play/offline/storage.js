// What the browser keeps. Trouble with it never stops play: it becomes a notice.

const VERSION = 1;

const unsaved = new Map(); // texts by key, for as long as the page is open
const met = new Set();
let untold = [];

function note(trouble) {
  if (!met.has(trouble)) untold.push(`storage_${trouble}`);
  met.add(trouble);
}

// The keys of the texts that the player has yet to be told.
export function takeNotices() {
  const taken = untold;
  untold = [];
  return taken;
}

function attempt(access) {
  try {
    return access(localStorage);
  } catch {
    note("unsaved");
  }
}

// What `understand` makes of an entry; nothing if it is missing, newer, or makes that throw.
export function read(key, understand) {
  const text = unsaved.has(key) ? unsaved.get(key) : attempt((storage) => storage.getItem(key));
  if (!text) return undefined;
  try {
    const stored = JSON.parse(text);
    if (stored.version === VERSION) return understand(stored);
    if (!(stored.version > VERSION)) throw new RangeError("no version");
    unsaved.set(key, ""); // so it is never written over
    note("newer");
  } catch {
    note("damaged");
    attempt((storage) => storage.removeItem(key));
  }
}

export function write(key, content) {
  const text = JSON.stringify({ version: VERSION, ...content });
  const saved = !unsaved.has(key) && attempt((storage) => (storage.setItem(key, text), true));
  if (!saved) unsaved.set(key, text);
}

// A stored whole number from 0 up.
export function count(number) {
  if (!Number.isSafeInteger(number) || number < 0) throw new RangeError("no count");
  return number;
}
