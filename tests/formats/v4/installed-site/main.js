// Starts the page, and says what its buttons do.

import { askPractice, askRestart, showRules } from "./dialog.js?33a162e8394a";
import { catchUp, change, giveHint, goOn, hand, reply, run, select, show } from "./game.js?33a162e8394a";
import { handle } from "./hand.js?33a162e8394a";
import { hasSound, setSound } from "./moments.js?33a162e8394a";
import { review, watchBuild } from "./review.js?33a162e8394a";
import { streakOf, undone, winnerOf } from "./run.js?33a162e8394a";
import { carryOver, freshRun, rounds, sendRounds } from "./saved.js?33a162e8394a";
import { dismissFailure, dismissRemark, table, tell, trying } from "./screen.js?33a162e8394a";
import { keepOffline, loadSite, prepare, site } from "./site.js?33a162e8394a";
import { read, write } from "./storage.js?33a162e8394a";
import { $ } from "./table.js?33a162e8394a";
import { say, speak } from "./words.js?33a162e8394a";

const RESEND_MS = 4000;

// The player's choice holds until `--lang` asks for another language than it did then.
function chooseLanguage() {
  const given = site.python?.language ?? null;
  const chosen = read("language", ({ language, instead = null }) => instead === given && language);
  const codes = [chosen, given, ...navigator.languages].map((wish) => String(wish).slice(0, 2));
  const code = codes.find((each) => Object.hasOwn(site.texts, each)) ?? "en";
  speak(code, site.texts[code]);
}

const BUTTONS = {
  next: goOn,
  hint: giveHint,
  review,
  help: () => showRules(run),
  undo: () => (undone(run) ? change(undone(run)) : tell(say("nothing_to_undo"))),
  async practice() {
    if (!(await askPractice(run))) return;
    change(freshRun(run.ladder, !run.practice));
    if (run.practice) tell(say("practice_is"));
  },
  async restart() {
    if ($("restart").ariaDisabled === "true") return;
    const chosen = await askRestart(run, $("restart").innerText);
    if (chosen) change(freshRun(chosen.ladder, run.practice));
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
  if (!site.python) return;
  trying(watchBuild);
  trying(async () => {
    await sendRounds();
    await carryOver();
    catchUp();
  });
}

// Offers Python the rounds that ended while it was away, without a word if it still is.
async function resend() {
  if (!rounds("unsent").length) return;
  await sendRounds();
  if ($("notice").textContent === say("unsent")) dismissFailure();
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
  if (site.python) setInterval(() => resend().catch(() => {}), RESEND_MS);
  [$("unloaded").hidden, $("game").hidden] = [true, false];
  // The first net goes before the rest of the site. A browser may refuse to keep that.
  prepare(run, streakOf(run)).then(keepOffline).catch(() => {});
}

start().catch((error) => {
  console.warn(error);
  $("unloaded").className = "failed";
});
