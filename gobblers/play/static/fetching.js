// Fetching that never hangs, and the two errors that are meant for the player.

const PATIENCE_MS = 20_000;

// Nothing of use came back, so the player may try again.
export class NoAnswer extends Error {}

// The game does not allow this now. The message says why, in the player's language.
export class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

// Resolves to what `read` makes of the response.
export async function fetched(url, options, read) {
  const impatience = new AbortController();
  const timer = setTimeout(() => impatience.abort(), PATIENCE_MS);
  try {
    return await read(await fetch(url, { ...options, signal: impatience.signal }));
  } catch (cause) {
    throw new NoAnswer(url, { cause });
  } finally {
    clearTimeout(timer);
  }
}
