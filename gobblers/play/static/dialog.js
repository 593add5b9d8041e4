// The one dialog: questions, the rules, the choice of a ladder, and the frame of the review.

import { $, element } from "./table.js";
import { guard } from "./taps.js";

// Resolves to whether the player chose `yes`. The page is guarded as the dialog comes and goes.
export function dialog(texts, title, body, yes, kind = "") {
  $("dialog").className = kind;
  $("dialog-title").textContent = title;
  $("dialog-body").replaceChildren(...body);
  $("dialog-yes").textContent = yes ?? "";
  $("dialog-yes").hidden = !yes;
  $("dialog-no").textContent = yes ? texts.cancel : texts.close;
  $("back").hidden = $("forward").hidden = kind !== "review";
  $("dialog").returnValue = "";
  $("dialog").showModal();
  guard(document.body);
  // So that a second Enter agrees to nothing, and closes no review.
  $(kind === "review" ? "forward" : "dialog-no").focus({ preventScroll: true });
  // Not on `close`, which may come after the next tap.
  $("dialog").onsubmit = $("dialog").oncancel = () => guard(document.body);
  return new Promise((resolve) => {
    $("dialog").onclose = () => resolve($("dialog").returnValue === "yes");
  });
}

// Resolves to the ladder for a new run, or to nothing.
export async function askLadder({ texts, ladders, ladder, at_stake: atStake }, title) {
  const options = ladders.map((name) => element("label", {},
    element("input", { type: "radio", name: "ladder", value: name, checked: name === ladder }),
    element("span", {}, element("b", {}, texts[`ladder_${name}`]), `: ${texts[`about_${name}`]}`)));
  const choice = element("fieldset", {}, element("legend", {}, texts.ladder_next), ...options);
  const body = atStake ? [element("p", {}, texts.give_up), choice] : [choice];
  if (await dialog(texts, title, body, texts.new_run)) return choice.querySelector(":checked").value;
}
