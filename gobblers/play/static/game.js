// What taps and keys do. The page only offers the moves that `call` sends.

import { askLadder, dialog } from "./dialog.js";
import { NoAnswer, Refusal } from "./fetching.js";
import { showReview } from "./review.js";
import { notify, places, rulesOf, showChoice, showGame, showProgress, showSteps } from "./screen.js";
import { call } from "./server.js";
import { $, element, placeIn } from "./table.js";
import { dropWaitingTaps, inTurn, onTap } from "./taps.js";
import { cellName, fill, sizeOf } from "./words.js";

const ARROWS = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -3, ArrowDown: 3 };
const SLOW_MS = 300; // an answer that takes longer gets a waiting state
const POLL_MS = 700;
const otherTabs = new BroadcastChannel("gobblers");

let game = null;
let selected = null;
let hint = null; // it stays until the position changes
let watching = false;

const say = (key, fields) => fill(game.texts[key], fields);
const tell = (...sentences) => ($("news").textContent = sentences.filter(Boolean).join(" "));
const isOwn = (source) => game.moves.some((move) => move.source === source);

// Picks a piece up, or none. A `remark` leads the news, or on an empty board the goal does.
function select(source, remark) {
  selected = source;
  showChoice(game, source, hint?.hint);
  if (hint && [null, hint.hint.source].includes(source)) tell(...hint.news);
  else if (source !== null) tell(say("pick_target"));
  else if (remark || game.table.dark.length < 6) tell(remark, ...game.news);
  else tell(!game.ai_move && say("goal"), ...game.news, say("how_to_move"));
}

function show(view, remark) {
  [game, hint] = [view, null];
  showGame(game);
  select(null, remark);
  if (game.review_kept && game.building !== null) watchBuild();
}

const refresh = async () => show(await call("game", null, game));

async function report(error) {
  const known = error instanceof Refusal || error instanceof NoAnswer;
  if (!known) console.error(error);
  if (!game) {
    if (error instanceof Refusal) $("unloaded").firstElementChild.textContent = error.message;
    $("unloaded").className = "failed";
  } else if (error instanceof Refusal) {
    // This tab may be behind. If the move that it repeated ended the round, the result says all.
    await refresh().catch(() => {});
    if (!(game.winner && error.status === 409)) notify(error.message);
  } else notify(say(known ? "offline" : "broken"), true);
}

// A task whose failure is told in words, and takes the taps that were waiting for it along.
const reporting = (task) => async (tap) => {
  try {
    await task(tap);
  } catch (error) {
    if (game) select(null);
    await report(error);
    dropWaitingTaps();
  }
};

// Whatever the player does next takes the last notice away.
function offer(node, task) {
  onTap(node, reporting((tap) => {
    notify("");
    return task(tap);
  }));
}

// Another tab may have played on.
const catchUp = () => game && inTurn(document.body, reporting(async () => {
  const view = await call("game", null, game);
  const gist = (one) => JSON.stringify([one.game, one.revision, one.figures, one.review_kept]);
  if (view.game !== game.game) view.notices.push(view.texts.no_game);
  if (gist(view) !== gist(game) || view.language !== game.language) show(view);
}));

async function think(route, body) {
  const slow = setTimeout(() => {
    $("news").replaceChildren(element("span", { className: "thinking" }, say("thinking")));
  }, SLOW_MS);
  return call(route, body, game).finally(() => clearTimeout(slow));
}

async function change(route, body, { hurry }, remark) {
  selected = null;
  const view = await think(route, body);
  otherTabs.postMessage(route);
  showChoice(game, null);
  tell();
  await showSteps({ steps: [], ...view }, hurry);
  show(view, remark);
  if (game.winner && route === "move") {
    dropWaitingTaps();
    $("news").focus(); // not the button, or a second Enter would skip the result
  } else if (route === "next") placeIn($("board"), 4).focus();
}

// Why a tap neither picks a piece up nor puts one down.
function refusal(source) {
  const top = (place) => (place < 9 ? game.table.stacks[place].at(-1) : "SML"[place - 9]);
  const size = (place) => sizeOf(top(place), game.texts);
  if (source >= 9 && !game.table.dark.includes(top(source))) {
    return say("none_in_tray", { size: size(source) });
  }
  const name = cellName(source);
  if (selected !== null && source < 9) {
    return say("too_small", { size: size(selected), other: size(source), target: name });
  }
  if (/[SML]/.test(top(source) ?? "")) return say("no_target");
  return `${say(top(source) ? "not_yours" : "empty_source", { source: name })} ${say("how_to_move")}`;
}

async function touch(source, tap) {
  const hinted = !isOwn(source) && source === hint?.hint.target ? hint.hint.source : null;
  const move = game.moves.find((m) => m.source === (selected ?? hinted) && m.target === source);
  // A late tap came before the AI's answer could be seen: it may pick a piece up, but plays none.
  if (tap.late && (selected !== null || !isOwn(source))) return;
  if (move) await change("move", { move: move.name }, tap);
  else if (source === selected) select(null);
  else if (isOwn(source)) select(source);
  else if (game.winner) notify(say("round_over"));
  else tell(refusal(source));
}

// Play goes on while the review's table is built.
async function watchBuild() {
  if (watching) return;
  watching = true;
  try {
    let found;
    while ((found = await call("table", {}, game)).building !== null) {
      showProgress(found.building);
      await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    }
    notify(found.failure ?? say("review_ready"));
  } catch (error) {
    await report(error);
  } finally {
    watching = false;
    showProgress(null);
  }
}

async function review() {
  const { texts } = game;
  let found = await call("review", { build: false }, game);
  if (found.needs_table) {
    const question = [texts, texts.review_title, [texts.review_ask], texts.build];
    if (found.building === null && !(await dialog(...question))) return;
    found = await call("review", { build: true, wait: false }, game);
  }
  await refresh();
  otherTabs.postMessage("review");
  if (!found.needs_table) return showReview(found, texts);
  notify(texts.play_meanwhile);
  watchBuild();
}

// Starts a new run, if the player agrees to end this one. `choose` offers the other ladders.
async function startAgain(title, practice, choose, tap) {
  const { texts, at_stake: atStake } = game;
  const [question, yes, closing] = game.ladder
    ? [texts.give_up, texts.new_run, "gave_up"]
    : [texts.erase_score, texts.start_again, "gave_up_rounds"];
  const body = { practice }, noted = practice && !game.practice;
  const told = noted ? [texts.practice_is, question] : [question];
  if (choose) {
    if (!(body.ladder = await askLadder(game, title))) return;
  } else if (atStake && !(await dialog(texts, title, [told.join(" ")], yes))) return;
  const figures = Object.fromEntries(game.figures.map(({ key, value }) => [key, value]));
  const remarks = [atStake && say(closing, figures), noted && texts.practice_note];
  await change("new", body, tap, remarks.filter(Boolean).join(" "));
  if (atStake) $("news").focus();
}

places.forEach((place, index) => {
  offer(place, (tap) => touch(Number(place.dataset.source), tap));
  place.onkeydown = (event) => {
    if (!(event.key in ARROWS)) return;
    event.preventDefault();
    places[index + ARROWS[event.key]]?.focus();
  };
});
offer($("light"), () => game.winner || tell(say("not_your_tray")));

const BUTTONS = {
  next: (tap) => change("next", {}, tap),
  undo: (tap) => change("undo", {}, tap),
  hint: async () => {
    hint = await think("hint", {});
    select(null);
  },
  review,
  retry: refresh,
  practice: (tap) => startAgain(say("practice"), !game.practice, false, tap),
  "give-up": (tap) =>
    startAgain($("give-up").textContent, game.practice, game.ladders.length > 1, tap),
  language: (tap) => change("language", { language: $("language").lang }, tap),
};
for (const [id, task] of Object.entries(BUTTONS)) {
  offer($(id), (tap) => {
    select(null); // so that no stray tap afterwards can put a piece down
    return task(tap);
  });
}
// These need no server, so they do not wait for it.
$("notice").onclick = () => $("retry").hidden && notify("");
$("help").onclick = () => {
  if (selected !== null) select(null);
  dropWaitingTaps();
  dialog(game.texts, say("how_to_title"), [element("ul", {}, ...rulesOf(game))]);
};
document.addEventListener("keydown", ({ key }) => {
  if (key === "Escape" && selected !== null) select(null);
});
otherTabs.onmessage = onstorage = catchUp;
document.onvisibilitychange = () => document.hidden || catchUp();
inTurn(document.body, reporting(refresh));
