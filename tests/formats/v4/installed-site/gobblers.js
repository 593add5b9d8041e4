// Gobblet Gobblers: the rules, and the tiers of a ladder. It imports nothing.
//
//   import { start, legalMoves, play, winner, loadLadder } from "./gobblers.js";
//
//   const ladder = await loadLadder();      // ladder.json, beside this file
//   const ai = await ladder.opponent(0);    // for a streak of 0; fetches that tier's net
//   let position = start("dark");
//   while (!winner(position)) {
//     const move = position.mover === "dark" ? legalMoves(position)[0] : ai.choose(position);
//     position = play(position, move);
//   }
//
// A position is plain data, which no function changes:
//   { stacks: ["", "", "", "", "sL", "", "", "", ""], mover: "light", plies: 2 }
// Each cell's stack reads from the bottom to the top. S, M and L are dark's small, medium and large
// pieces, and s, m and l are light's. The cells are
//   a3 b3 c3     6 7 8
//   a2 b2 c2     3 4 5
//   a1 b1 c1     0 1 2
// A move is the number 9 * source + target. Sources 0 to 8 are cells, and 9, 10 and 11 are the
// small, medium and large pieces in the mover's tray.

const VERSION = 2; // of ladder.json and the nets that it names; version 1 had no attention
const ACTIONS = 108;
const CELLS = [0, 1, 2, 3, 4, 5, 6, 7, 8];
const LETTERS = { dark: "SML", light: "sml" };

export const PLY_LIMIT = 60;
export const CELL_NAMES = ["a1", "b1", "c1", "a2", "b2", "c2", "a3", "b3", "c3"];
export const LINES = [
  [0, 1, 2], [3, 4, 5], [6, 7, 8], [0, 3, 6], [1, 4, 7], [2, 5, 8], [0, 4, 8], [2, 4, 6],
];

// The rules

const other = (colour) => (colour === "dark" ? "light" : "dark");
const sourceOf = (move) => Math.floor(move / 9);
const SIZES = { S: 0, M: 1, L: 2, s: 0, m: 1, l: 2 };
const topSize = (stack) => (stack ? SIZES[stack.at(-1)] : -1);
const isTop = (stack, colour) => stack !== "" && LETTERS[colour].includes(stack.at(-1));
const inTray = (stacks, letter) => 2 - stacks.filter((stack) => stack.includes(letter)).length;

/** The empty board, with "dark" or "light" to move. */
export function start(mover = "dark") {
  if (!Object.hasOwn(LETTERS, mover)) throw new RangeError(`${mover} is not "dark" or "light"`);
  return { stacks: CELLS.map(() => ""), mover, plies: 0 };
}

/** The pieces that a colour has not brought out, such as "SSML". */
export function tray({ stacks }, colour) {
  return [...LETTERS[colour]].map((letter) => letter.repeat(inTray(stacks, letter))).join("");
}

/** Those of the LINES whose three cells a colour tops. */
export function linesOf({ stacks }, colour) {
  return LINES.filter((line) => line.every((cell) => isTop(stacks[cell], colour)));
}

/** "dark", "light", "draw", or "" while undecided. Who uncovers the other's line has lost. */
export function winner(position) {
  const colours = [position.mover, other(position.mover)];
  const won = colours.find((colour) => linesOf(position, colour).length);
  return won ?? (position.plies >= PLY_LIMIT ? "draw" : "");
}

/** The legal moves, in rising order. A finished round has none. */
export function legalMoves(position) {
  const { stacks, mover } = position, moves = [];
  if (winner(position)) return moves;
  const sizes = [
    ...stacks.map((stack) => (isTop(stack, mover) ? topSize(stack) : -1)),
    ...[...LETTERS[mover]].map((letter, size) => (inTray(stacks, letter) ? size : -1)),
  ];
  sizes.forEach((size, source) => {
    for (const target of CELLS) if (topSize(stacks[target]) < size) moves.push(9 * source + target);
  });
  return moves;
}

function after({ stacks: [...stacks], mover, plies }, move) {
  const source = sourceOf(move);
  stacks[move % 9] += source < 9 ? stacks[source].at(-1) : LETTERS[mover][source - 9];
  if (source < 9) stacks[source] = stacks[source].slice(0, -1);
  return { stacks, mover: other(mover), plies: plies + 1 };
}

/** The position after a move. An illegal one throws a RangeError. */
export function play(position, move) {
  if (legalMoves(position).includes(move)) return after(position, move);
  throw new RangeError(`move ${move} is illegal in ${formatPosition(position)}`);
}

/** A move in notation: "L@b2" from the tray, "a1-b2" on the board. */
export function formatMove(move) {
  const source = sourceOf(move);
  return (source < 9 ? `${CELL_NAMES[source]}-` : `${"SML"[source - 9]}@`) + CELL_NAMES[move % 9];
}

/** The move that `formatMove` writes so. Other text throws a RangeError. */
export function parseMove(text) {
  for (let move = 0; move < ACTIONS; move++) if (formatMove(move) === text) return move;
  throw new RangeError(`bad move ${text}: write it like L@b2 or a1-b2`);
}

/** A position as `gobblers analyse` reads it, such as ".,.,./.,sL,./.,.,. light 2". */
export function formatPosition({ stacks, mover, plies }) {
  const rows = [6, 3, 0].map((at) => stacks.slice(at, at + 3).map((stack) => stack || "."));
  return `${rows.join("/")} ${mover} ${plies}`;
}

// The net. It rounds wherever the Python's 8-bit arithmetic does, and so gives the same logits.

const f32 = Math.fround;
const FEATURES = 192;
// Where each of the board's 8 symmetries takes each cell.
const IMAGES = [
  "012345678", "258147036", "876543210", "630741852",
  "036147258", "678345012", "852741630", "210543876",
].map((digits) => [...digits].map(Number));

function turned(position, image) {
  return { ...position, stacks: CELLS.map((cell) => position.stacks[image.indexOf(cell)]) };
}

/** The first symmetry that gives the least board, by the cells of the larger pieces first. */
function canonical({ stacks, mover }) {
  const order = [2, 1, 0].flatMap((size) => [mover, other(mover)].map((c) => LETTERS[c][size]));
  const cellsOf = (letter, image) =>
    stacks.reduce((set, stack, cell) => set | (stack.includes(letter) << image[cell]), 0);
  const keys = IMAGES.map((image) => String.fromCharCode(...order.map((l) => cellsOf(l, image))));
  return IMAGES[keys.indexOf(keys.reduce((a, b) => (b < a ? b : a)))];
}

/** The net's inputs, from the mover's side: 12 bits a stack, 9 a line, and 12 for the trays. */
function features({ stacks, mover }) {
  const sides = [mover, other(mover)], kinds = LETTERS[mover] + LETTERS[other(mover)];
  const bits = new Uint8Array(FEATURES);
  stacks.forEach((stack, cell) => {
    const side = (depth) => Number(kinds.indexOf(stack.at(-depth)) >= 3);
    for (const letter of stack) bits[12 * cell + kinds.indexOf(letter)] = 1;
    if (stack && topSize(stack) < 2) bits[12 * cell + 6 + 2 * side(1) + topSize(stack)] = 1;
    if (stack.length > 1) bits[12 * cell + 10 + side(2)] = 1;
  });
  LINES.forEach((line, index) => {
    const [mine, theirs] = sides.map((c) => line.filter((cell) => isTop(stacks[cell], c)).length);
    bits[108 + 9 * index + 3 * Math.min(mine, 2) + Math.min(theirs, 2)] = 1;
  });
  [...kinds].forEach((letter, kind) => {
    bits[180 + kind] = inTray(stacks, letter) > 0;
    bits[186 + kind] = inTray(stacks, letter) > 1;
  });
  return bits;
}

/** ReLU, as 7-bit integers and their scale. */
function rectified(values) {
  const largest = f32(values.reduce((a, b) => Math.max(a, b), 2 ** -126) + f32(1e-20));
  const factor = f32(127 / largest);
  const levels = values.map((value) => f32(Math.max(value, 0) * factor) + 0.5);
  return [new Uint8Array(levels), f32(largest / 127)];
}

function linear({ scales, biases, weights }, inputs, scale) {
  const count = biases.length, sums = new Int32Array(count);
  for (let from = 0; from < inputs.length; from++) {
    const input = inputs[from], row = from * count;
    if (input) for (let to = 0; to < count; to++) sums[to] += input * weights[row + to];
  }
  return biases.map((bias, to) => f32(f32(f32(sums[to]) * scale) * scales[to]) + bias);
}

/** A net's file holds, for each layer: float32 scales and biases, then int8 [input][output]. */
function layersOf({ file, width, blocks }, bytes) {
  const hidden = Array(2 * blocks).fill([width, width]);
  const shapes = [[FEATURES, width], ...hidden, [width, ACTIONS]];
  const size = shapes.reduce((total, [inputs, outputs]) => total + (8 + inputs) * outputs, 0);
  if (bytes.length !== size) throw new Error(`${file} has ${bytes.length} bytes, not ${size}`);
  let at = 0;
  const take = (Type, count) => new Type(bytes.slice(at, (at += count)).buffer);
  return shapes.map(([inputs, outputs]) => ({
    scales: take(Float32Array, 4 * outputs),
    biases: take(Float32Array, 4 * outputs),
    weights: take(Int8Array, inputs * outputs),
  }));
}

/** The residual MLP's logit for each of the 108 moves. */
function logitsOf(layers, symmetry, position) {
  const images = { none: [IMAGES[0]], mean: IMAGES }[symmetry] ?? [canonical(position)];
  const logits = new Float32Array(ACTIONS);
  for (const image of images) {
    let trunk = linear(layers[0], features(turned(position, image)), 1);
    for (let layer = 1; layer < layers.length - 1; layer += 2) {
      const inner = linear(layers[layer], ...rectified(trunk));
      const branch = linear(layers[layer + 1], ...rectified(inner));
      trunk = trunk.map((value, unit) => value + branch[unit]);
    }
    const head = linear(layers.at(-1), ...rectified(trunk));
    for (let move = 0; move < ACTIONS; move++) {
      logits[move] += head[9 * (image[sourceOf(move)] ?? sourceOf(move)) + image[move % 9]];
    }
  }
  return logits.map((logit) => logit / images.length);
}

// The tiers

const winsAtOnce = (position) =>
  legalMoves(position).some((move) => winner(after(position, move)) === position.mover);
const threatens = (position, move) =>
  winsAtOnce({ ...after(position, move), mover: position.mover });
const isOpening = ({ plies }) => plies >= 2 && plies < 6; // a player's second and third moves
const sum = (numbers) => numbers.reduce((a, b) => a + b);
const shares = (numbers, total = sum(numbers)) => numbers.map((number) => number / total);

/** The two-ply look: a win is best, then a move that allows none, then the longest defence. */
function rankByTheRules(position, move) {
  const next = after(position, move), won = winner(next);
  return won === position.mover ? 3 : won === next.mover ? 0 : winsAtOnce(next) ? 1 : 2;
}

/** What a style takes off a move's logit. */
function dislike({ avoid_centre, save_large, avoid_threats }, position, move) {
  const { stacks, mover, plies } = position;
  let amount = plies < 2 && move % 9 === 4 ? f32(avoid_centre) : 0;
  if (sourceOf(move) === 11 && inTray(stacks, LETTERS[mover][2]) === 1) {
    amount = f32(amount + save_large);
  }
  return avoid_threats && threatens(position, move) ? f32(amount + avoid_threats) : amount;
}

/** How readily a move comes to mind; 1 for a piece from the tray to an empty cell. */
function salience(attention, position, move) {
  const { stacks, mover, plies } = position, target = move % 9;
  const rank = rankByTheRules(position, move);
  let kind = stacks[target] ? 0.5 : 1;
  if (sourceOf(move) < 9) kind = 0.2;
  if (plies < 2 && target === 4) kind = 0.15;
  if (isTop(stacks[target], mover)) kind = 0.05;
  const alertness = Math.min(0.02 + attention * 3.92, 1);
  if (rank === 3) return Math.max(kind, 0.5) * 3 * alertness * (1 + alertness);
  const threatened = winsAtOnce({ ...position, mover: other(mover) });
  if (threatened && rank === 2) return Math.max(kind, 0.5) * 1.5 * alertness * alertness;
  if (kind < 0.5 || threatens(position, move)) kind *= alertness;
  return isOpening(position) ? kind * Math.min(0.3 / Math.max(attention, 0.3) + 1 / 300, 1) : kind;
}

/**
 * The chance that each move is noticed and beats all others that are. `noticed` has the chance that
 * each is noticed. At temperature 0 the best score wins, and the first of equals. Above that a
 * score gets Gumbel noise, over which this integrates.
 */
function winningChances(scores, noticed, temperature) {
  const STEP = 0.35;
  return scores.map((score, index) => {
    const unbeaten = (beats) => noticed.reduce(
      (chance, seen, rival) => (rival === index ? chance : chance * (1 - seen * beats(rival))), 1);
    const isAhead = (rival) => scores[rival] > score || (scores[rival] === score && rival < index);
    if (!temperature) return noticed[index] * unbeaten(isAhead);
    const odds = scores.map((rival) => Math.exp((rival - score) / temperature));
    let total = 0;
    for (let noise = -3.5; noise < 25; noise += STEP) {
      const time = Math.exp(-noise);
      const beats = (rival) => -Math.expm1(-time * odds[rival]);
      total += STEP * time * Math.exp(-time) * unbeaten(beats);
    }
    return noticed[index] * total;
  });
}

/** The chance of each move for a player that notices them all. */
function softmax(scores, temperature) {
  const best = Math.max(...scores), first = scores.indexOf(best);
  return shares(scores.map((score, index) =>
    temperature ? Math.exp((score - best) / temperature) : Number(index === first)));
}

/** The chance of each move under attention. If none is noticed in time, the earliest is played. */
function attentive(scores, temperature, saliences, attention) {
  const noticed = saliences.map((rate) => -Math.expm1(-rate * attention));
  const none = Math.exp(-sum(saliences) * attention), earliest = shares(saliences);
  return winningChances(scores, noticed, temperature).map((won, at) => won + none * earliest[at]);
}

function playerOf({ net, temperature: usual, style, look_ahead, attention = null }, layers) {
  /** The legal moves, and the net's score for each. A rank by the rules outweighs any logit. */
  function scored(position, looks, dislikes) {
    const moves = legalMoves(position), logits = logitsOf(layers, net.symmetry, position);
    if (!moves.length) throw new RangeError(`the round is over in ${formatPosition(position)}`);
    const rank = (move) => (looks ? 1e5 * (rankByTheRules(position, move) - 2) : 0);
    return [moves, moves.map((move) => f32(logits[move] - dislikes(move)) + rank(move))];
  }

  /** The chance of each of the 108 moves. A finished round throws a RangeError. */
  function probabilities(position) {
    const [moves, scores] = scored(position, look_ahead, (move) => dislike(style, position, move));
    const temperature = Math.max(usual, isOpening(position) ? style.opening_temperature : 0);
    const saliences = () => moves.map((move) => salience(attention, position, move));
    const found = attention === null
      ? softmax(scores, temperature)
      : attentive(scores, temperature, saliences(), attention);
    const chances = Array(ACTIONS).fill(0);
    moves.forEach((move, index) => (chances[move] = found[index]));
    return chances;
  }

  /** The net's favourite among the best moves by two plies of the rules, such as for a hint. */
  function best(position) {
    const [moves, scores] = scored(position, true, () => 0);
    return moves[scores.indexOf(Math.max(...scores))];
  }

  /** A move drawn by those chances. `random()` gives a number from 0 up to 1. */
  function choose(position, random = Math.random) {
    const chances = probabilities(position);
    let left = random();
    const move = chances.findIndex((chance) => (left -= chance) < 0);
    return move >= 0 ? move : chances.indexOf(Math.max(...chances)); // their sum is rounded
  }

  return { probabilities, choose, best };
}

async function fetchBytes(url) {
  const response = await fetch(url);
  if (!response.ok) throw new Error(`cannot load ${url}: status ${response.status}`);
  return response.arrayBuffer();
}

/**
 * Load a ladder's list of tiers. `url` is relative to this file, and `read(url)` gives a promise of
 * a file's bytes: in Node, pass `readFile` of "node:fs/promises". The ladder has
 *   tiers                 the entries of ladder.json, each with its `first_streak`
 *   tierNumber(streak)    the tier that a streak meets, counted from 1
 *   opponent(streak)      a promise of that tier's { choose, probabilities, best }
 * A net is read when it is first needed, and once; after a failure the next call tries again.
 */
export async function loadLadder(url = "ladder.json", read = fetchBytes) {
  const base = new URL(url, import.meta.url), nets = new Map();
  const { version, tiers } = JSON.parse(new TextDecoder().decode(await read(base)));
  if (!(version <= VERSION)) throw new Error(`${base} has version ${version}, not ${VERSION}`);

  function tierNumber(streak) {
    if (!Number.isInteger(streak) || streak < 0) throw new RangeError(`${typeof streak} ${streak} is no streak`);
    return tiers.filter((tier) => tier.first_streak <= streak).length;
  }

  const load = async (net) => layersOf(net, new Uint8Array(await read(new URL(net.file, base))));

  async function opponent(streak) {
    const tier = tiers[tierNumber(streak) - 1], { file } = tier.net;
    if (!nets.has(file)) {
      nets.set(file, load(tier.net));
      nets.get(file).catch(() => nets.delete(file));
    }
    return playerOf(tier, await nets.get(file));
  }

  return { tiers, tierNumber, opponent };
}
