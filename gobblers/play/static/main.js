// Starts the page, and says what its buttons do.

import { askPractice, askRestart, showRules } from "./dialog.js";
import {
  catchUp, change, giveHint, goOn, hand, reply, run, select, sendUnsent, show, startAgain,
} from "./game.js";
import { handle } from "./hand.js";
import { hasSound, setSound } from "./moments.js";
import { followTheHost, keepOffline } from "./release.js";
import { review, watchBuild } from "./review.js";
import { streakOf, undone, winnerOf } from "./run.js";
import { carryOver, loggedLines, rounds } from "./saved.js";
import { dismissFailure, dismissRemark, notify, table, tell, trying } from "./screen.js";
import { loadSite, pause, prepare, site } from "./site.js";
import { read, write } from "./storage.js";
import { $, element } from "./table.js";
import { say, speak } from "./words.js";

const RESEND_MS = 4000;

// The player's choice holds until `--lang` asks for another language than it did then.
function chooseLanguage() {
  const given = site.python?.language ?? null;
  const chosen = read("language", ({ language, instead = null }) => instead === given && language);
  const codes = [chosen, given, ...navigator.languages].map((wish) => String(wish).slice(0, 2));
  const code = codes.find((each) => Object.hasOwn(site.texts, each)) ?? "en";
  speak(code, site.texts[code]);
}

// Hands the player a file of their own rounds.
function saveRoundsAsFile() {
  if (!loggedLines().length) return notify(say("no_rounds"));
  const href = URL.createObjectURL(new Blob(loggedLines(), { type: "application/jsonl" }));
  element("a", { href, download: "gobblers-rounds.jsonl" }).click();
}

const BUTTONS = {
  next: goOn,
  hint: giveHint,
  review,
  save: saveRoundsAsFile,
  help: () => showRules(run),
  undo: () => (undone(run) ? change(undone(run)) : tell(say("nothing_to_undo"))),
  async practice() {
    if (!(await askPractice(run))) return;
    startAgain(run.ladder, !run.practice);
    if (run.practice) tell(say("practice_is"));
  },
  async restart() {
    if ($("restart").ariaDisabled === "true") return;
    const chosen = await askRestart(run, $("restart").innerText);
    if (chosen) startAgain(chosen.ladder, run.practice);
  },
  language() {
    write("language", { language: $("language").lang, instead: site.python?.language });
    chooseLanguage();
    show();
  },
  sound() {
    setSound(!hasSound());
    show();
  },
};

function followSaved() {
  chooseLanguage();
  catchUp();
}

// Takes up whatever was left undone, here or in another tab.
function resume() {
  if (document.hidden) return;
  dismissFailure();
  catchUp();
  reply();
  followTheHost();
  if (!site.python) return;
  trying(watchBuild);
  trying(async () => {
    await sendUnsent();
    await carryOver();
    catchUp();
  });
}

// Offers Python the rounds that ended while it was away, without a word if it still is.
async function keepResending() {
  for (;;) {
    await pause(RESEND_MS);
    if (!rounds("unsent").length) continue;
    const isBack = await sendUnsent().then(() => true, () => false);
    if (isBack && $("notice").textContent === say("unsent")) dismissFailure();
  }
}

async function start() {
  await loadSite();
  chooseLanguage();
  await carryOver(); // which may bring a language
  followSaved();
  resume();
  handle(table, hand);
  table.place(9, "light").parentNode.onclick = () => winnerOf(run) || tell(say("not_your_tray"));
  for (const [id, task] of Object.entries(BUTTONS)) {
    $(id).onclick = () => {
      select(null); // so that no stray tap afterwards puts a piece down
      trying(task);
    };
  }
  addEventListener("click", dismissRemark, true);
  addEventListener("keydown", ({ key }) => key === "Escape" && select(null));
  onstorage = followSaved;
  onfocus = ononline = document.onvisibilitychange = resume;
  if (site.python) keepResending();
  [$("unloaded").hidden, $("game").hidden] = [true, false];
  // The first net goes before the rest of the site. A browser may refuse to keep that.
  prepare(run, streakOf(run)).then(keepOffline).catch(() => {});
}

start().catch((error) => {
  console.warn(error);
  $("unloaded").className = "failed";
  followTheHost(); // a cache may have served the page of a release that is gone
});
