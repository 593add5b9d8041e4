// The one dialog, and the questions that are asked in it.

import { isAtStake, scoreOf, streakOf } from "./run.js?33a162e8394a";
import { bestOf } from "./saved.js?33a162e8394a";
import { site } from "./site.js?33a162e8394a";
import { $, element } from "./table.js?33a162e8394a";
import { say } from "./words.js?33a162e8394a";

const paragraph = (...content) => element("p", {}, ...content);

// Resolves to whether the player chose `yes`. `more` are further buttons.
export function dialog(title, body, { yes = "", no = say("close"), more = [], kind = "" } = {}) {
  const choices = [element("button", { value: "no" }, no)];
  if (yes) choices.push(element("button", { value: "yes", className: "primary" }, yes));
  $("dialog").className = kind;
  $("dialog-title").textContent = title;
  $("dialog-body").replaceChildren(...body);
  $("dialog-buttons").replaceChildren(...more, ...choices);
  $("dialog").returnValue = "";
  $("dialog").showModal();
  $("dialog-title").focus(); // so that a second Enter agrees to nothing
  $("dialog-body").scrollTop = 0;
  return new Promise((resolve) => {
    $("dialog").onclose = () => resolve($("dialog").returnValue === "yes");
  });
}

export function showRules(run) {
  const aim = say(run.ladder ? "aim_streak" : "aim_rounds", { name: site.python?.opponent });
  const rules = [...say("how_to").split("\n"), aim, say("how_to_move"), say("practice_is")];
  const list = element("ul", {}, ...rules.map((rule) => element("li", {}, rule)));
  dialog(say("how_to_title"), [list]);
}

export const askBuild = () =>
  dialog(say("review"), [paragraph(say("review_ask"))], { yes: say("build"), no: say("cancel") });

// What starting again would cost.
function stakeOf(run) {
  if (!isAtStake(run)) return [];
  if (!run.ladder) return [paragraph(say("stake_score", { score: scoreOf(run) }))];
  const [streak, best] = [streakOf(run), bestOf(run)];
  const kept = best ? ` ${say("stake_best", { best })}` : "";
  return [paragraph(say(streak ? "stake_streak" : "stake_round", { streak }) + kept)];
}

const leaving = (run, yes) =>
  ({ yes, no: say(isAtStake(run) ? "keep_playing" : "cancel"), kind: "stake" });

// Resolves to whether the player agrees to start or end practice.
export async function askPractice(run) {
  const body = [paragraph(say("practice_is")), ...stakeOf(run)];
  const yes = say(run.practice ? "practice_off" : "practice_on");
  return !isAtStake(run) || dialog(say("practice"), body, leaving(run, yes));
}

// Resolves to `{ ladder }` for a new run, or to nothing.
export async function askRestart(run, title) {
  const options = site.ladders.map(({ name }) => element("label", {},
    element("input", { type: "radio", name: "ladder", value: name, checked: name === run.ladder }),
    element("span", {}, element("b", {}, say(`ladder_${name}`)), " ", say(`about_${name}`))));
  const choice = element("fieldset", {}, element("legend", {}, say("ladder_next")), ...options);
  const body = [...stakeOf(run), ...(options.length > 1 ? [choice] : [])];
  const yes = say(run.ladder ? "new_run" : "start_again");
  const agreed = await dialog(title, body, leaving(run, yes));
  return agreed && { ladder: choice.querySelector(":checked")?.value ?? null };
}
