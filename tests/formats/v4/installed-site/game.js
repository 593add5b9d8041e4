// The game: it holds the run, plays the player's moves at once, and has the AI answer.

import { CELL_NAMES, legalMoves, tray } from "./gobblers.js?33a162e8394a";
import { BANNER_MS, announceLevel, celebrate, sound } from "./moments.js?33a162e8394a";
import * as runs from "./run.js?33a162e8394a";
import { finished, freshRun, saveRun, savedRun, sendRounds } from "./saved.js?33a162e8394a";
import {
  dismissFailure, dismissRemark, newsOf, notify, showChoice, showRun, table, tell, tellTrouble,
  trying,
} from "./screen.js?33a162e8394a";
import { PATIENCE_MS, aisMove, hintFor, ladderOf, levelOf, pause, prepare } from "./site.js?33a162e8394a";
import { write } from "./storage.js?33a162e8394a";
import { $, isDark } from "./table.js?33a162e8394a";
import { inWords, pieceAt, say, sizeName, sourceOf, targetOf } from "./words.js?33a162e8394a";

const OWN_FLIGHT_MS = 170, AIS_PAUSE_MS = 300, AIS_FLIGHT_MS = 480;

export let run;
let turn = new AbortController(); // aborted when the run changes, which drops what was under way
let flying = false, thinking = false;
let selected = null, hint = null;

const isBusy = () => flying || runs.isAisTurn(run);
const playersView = () => ({ ...runs.positionOf(run), mover: "dark" });
const ownMoves = () => (runs.winnerOf(run) ? [] : legalMoves(playersView()));
const canPickUp = (source) => ownMoves().some((move) => sourceOf(move) === source);

// Picks a piece up, or none. That is allowed while the AI moves, and hides nothing of its move.
export function select(source) {
  if (source !== null && source !== selected) sound("pick");
  selected = canPickUp(source) ? source : null;
  showChoice(selected, isBusy() ? [] : ownMoves(), hint);
  document.body.ariaBusy = isBusy();
  if (flying) return;
  if (hint !== null) tell(say("hint_is", { move: inWords(playersView(), hint) }));
  else tell(...newsOf(run));
}

export function show() {
  if (!flying) showRun(run);
  select(selected);
  tellTrouble();
}

function adopt(next) {
  turn.abort();
  [run, turn, hint, flying, thinking] = [next, new AbortController(), null, false, false];
  prepare(run, runs.streakOf(run));
  dismissFailure();
}

// Has the AI move, if it is its turn.
export function reply(wait = AIS_PAUSE_MS) {
  return trying(async () => {
    if (flying || thinking || !runs.isAisTurn(run)) return;
    const { signal } = turn;
    const slow = setTimeout(() => {
      if (signal.aborted) return;
      thinking = false; // its answer still counts, if it comes first
      notify(say("offline"), reply);
    }, PATIENCE_MS);
    thinking = true;
    try {
      const [move] = await Promise.all([aisMove(run), pause(wait)]);
      if (!signal.aborted) play(move, AIS_FLIGHT_MS);
    } catch (error) {
      if (signal.aborted) return;
      thinking = false;
      throw error;
    } finally {
      clearTimeout(slow);
    }
  });
}

// Either side's move. It is saved before it is shown.
async function play(move, duration) {
  const before = runs.positionOf(run), after = runs.withMove(run, move);
  const result = runs.winnerOf(after), covers = Boolean(before.stacks[targetOf(move)]);
  adopt(result ? finished(after) : after);
  saveRun(run);
  if (result) trying(sendRounds, "unsent");
  const { signal } = turn;
  flying = true;
  select(selected);
  for (const className of ["recent", "left"]) table.mark(className, []);
  await table.animate(before, move, { reveal: run.practice, duration, signal });
  if (signal.aborted) return;
  flying = false;
  show();
  table.gulp(targetOf(move), covers);
  if (!result) {
    sound(covers ? "gulp" : "land");
    return reply();
  }
  celebrate(result, run.newBest);
  // Not the button for the next round, or a second Enter would skip the result.
  if (table.node.contains(document.activeElement)) $("news").focus();
}

// Goes on from another run: after undo, a new round or a new start.
export function change(next, wait) {
  selected = null;
  adopt(next);
  saveRun(run);
  show();
  reply(wait);
}

// Shows the saved run, on which another tab may have played.
export function catchUp() {
  const saved = savedRun();
  if (JSON.stringify(saved) !== JSON.stringify(run)) {
    if ($("dialog").matches(".stake")) $("dialog").close(); // it asks about the run as it was
    adopt(saved);
  }
  show();
}

export function goOn() {
  const next = runs.isOver(run) ? freshRun(run.ladder, run.practice) : runs.nextRound(run);
  const tier = levelOf(next), isHigher = tier > levelOf(run);
  change(next, isHigher ? BANNER_MS : undefined);
  table.place(4).focus();
  if (!isHigher) return;
  const isTop = tier === ladderOf(run).streaks.length;
  announceLevel(say("level_up", { tier }), say(isTop ? "level_top" : "level_tougher"));
}

export async function giveHint() {
  if (isBusy() || runs.winnerOf(run)) return;
  const { signal } = turn, move = await hintFor(run);
  if (signal.aborted) return;
  hint = move;
  select(null);
}

// Plays from a source to a cell, if that is a move.
function putDown(source, cell, duration) {
  const move = ownMoves().find((each) => sourceOf(each) === source && targetOf(each) === cell);
  if (move === undefined) return false;
  selected = null;
  write("taught", {});
  play(move, duration);
  return true;
}

// Why a tap neither picks a piece up nor puts one down.
function refusal(source) {
  const position = playersView(), top = pieceAt(position, source), name = CELL_NAMES[source];
  if (source >= 9 && !tray(position, "dark").includes(top)) {
    return say("none_in_tray", { size: sizeName(top) });
  }
  if (selected !== null && source < 9) {
    const size = sizeName(pieceAt(position, selected));
    return say("too_small", { size, other: sizeName(top), target: name });
  }
  return say(isDark(top) ? "no_target" : top ? "not_yours" : "pick_first", { source: name });
}

export const hand = {
  tap(source) {
    const hinted = hint !== null && source === targetOf(hint) && !canPickUp(source);
    const from = selected ?? (hinted ? sourceOf(hint) : null);
    if (!isBusy() && putDown(from, source, OWN_FLIGHT_MS)) return;
    if (canPickUp(source)) select(source === selected ? null : source);
    else if (isBusy()) reply(); // in case the AI's answer has failed
    else if (!runs.winnerOf(run)) tell(refusal(source));
  },

  grab(source) {
    if (!canPickUp(source)) return "";
    dismissRemark();
    select(source);
    return pieceAt(playersView(), source);
  },

  drop(cell) {
    if (cell === selected || selected === null || isBusy() || putDown(selected, cell, 0)) return;
    const why = cell !== null && cell < 9 && refusal(cell);
    select(null);
    if (why) tell(why);
  },
};
