// The one dialog, and the questions that are asked in it.

import { isAtStake, scoreOf, streakOf } from "./run.js";
import { bestOf } from "./saved.js";
import { site } from "./site.js";
import { $, element } from "./table.js";
import { say } from "./words.js";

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

// A ladder to choose, with what it is like and the player's best streak on it.
function ladderOption(name, checked) {
  const radio = element("input", { type: "radio", name: "ladder", value: name, checked });
  const best = element("small", {}, say("ladder_best", { best: bestOf({ ladder: name }) }));
  const title = element("b", {}, say(`ladder_${name}`), " ", best);
  return element("label", {}, radio, element("span", {}, title, " ", say(`about_${name}`)));
}

// Resolves to `{ ladder }` for a new run, or to nothing.
export async function askRestart(run, title) {
  const options = site.ladders.map(({ name }) => ladderOption(name, name === run.ladder));
  const choice = element("fieldset", {}, element("legend", {}, say("ladder_next")), ...options);
  const body = [...stakeOf(run), ...(options.length > 1 ? [choice] : [])];
  const yes = say(run.ladder ? "new_run" : "start_again");
  const agreed = await dialog(title, body, leaving(run, yes));
  return agreed && { ladder: choice.querySelector(":checked")?.value ?? null };
}
