// What the browser keeps. Trouble with it never stops play: it becomes a notice.

const VERSION = 2;

const unsaved = new Map(); // texts by key, for as long as the page is open
const met = new Set();
const untold = [];

function note(trouble) {
  if (!met.has(trouble)) untold.push(`storage_${trouble}`);
  met.add(trouble);
}

// The keys of the texts that the player has yet to be told.
export const takeTrouble = () => untold.splice(0);

function attempt(access) {
  try {
    return access(localStorage);
  } catch {
    note("unsaved");
  }
}

export const remove = (name) => attempt((storage) => storage.removeItem(`gobblers:${name}`));

// What `understand` makes of an entry; nothing if it is missing, newer, or makes that throw.
export function read(name, understand) {
  const text = unsaved.get(name) ?? attempt((storage) => storage.getItem(`gobblers:${name}`));
  if (!text) return undefined;
  try {
    const stored = JSON.parse(text);
    if (!(stored.version >= 1)) throw new RangeError("no version");
    if (stored.version <= VERSION) return understand(stored);
    unsaved.set(name, ""); // so it is never written over
    note("newer");
  } catch {
    note("damaged");
    remove(name);
  }
}

// Returns whether the entry outlasts the page.
export function write(name, content) {
  const text = JSON.stringify({ ...content, version: VERSION });
  const save = (storage) => (storage.setItem(`gobblers:${name}`, text), true);
  if (!unsaved.has(name) && attempt(save)) return true;
  unsaved.set(name, text);
  return false;
}

// A stored whole number from 0 up.
export function count(number) {
  if (!Number.isSafeInteger(number) || number < 0) throw new RangeError("no count");
  return number;
}
