// Sounds, and the celebration of a win, a new best and a new level.

import { read, write } from "./storage.js?33a162e8394a";
import { $, calm, element } from "./table.js?33a162e8394a";

export const BANNER_MS = 1500;
// Each is the seconds between its notes, and then the notes in semitones from the A at 440 Hz.
const TUNES = {
  pick: [0.04, 7],
  land: [0.06, -9],
  gulp: [0.07, -5, -14],
  win: [0.11, 3, 7, 10, 15],
  best: [0.11, 3, 7, 10, 15, 10, 15, 19, 22],
  level: [0.09, -2, 3, 5, 10],
  end: [0.2, -2, -6, -9],
};
const CONFETTI = ["#ffcf4d", "#5fe39a", "#ff7b6b", "#7d97ff", "#fff4dc"];

let audio, bannerTimer;

export const hasSound = () => read("sound", ({ on }) => on) !== false;
export const setSound = (on) => write("sound", { on });

// Browsers let sound start only from a tap or a key.
for (const gesture of ["click", "pointerup"]) {
  addEventListener(gesture, () => {
    if (hasSound() && window.AudioContext) (audio ??= new AudioContext()).resume().catch(() => {});
  });
}

export function sound(name) {
  if (!audio || !hasSound() || document.hidden) return;
  const [gap, ...notes] = TUNES[name];
  notes.forEach((note, index) => {
    const from = audio.currentTime + index * gap, until = from + 2.5 * gap;
    const tone = new OscillatorNode(audio, { type: "triangle", frequency: 440 * 2 ** (note / 12) });
    const volume = new GainNode(audio, { gain: 0 });
    volume.gain.setValueAtTime(0, from).linearRampToValueAtTime(0.16, from + 0.01);
    volume.gain.exponentialRampToValueAtTime(0.001, until);
    tone.connect(volume).connect(audio.destination);
    tone.start(from);
    tone.stop(until);
  });
}

function confetti(count) {
  for (let index = 0; index < count; index++) {
    const bit = $("confetti").appendChild(element("i"));
    bit.style.background = CONFETTI[index % CONFETTI.length];
    const [across, up] = [(Math.random() - 0.5) * 90, 15 + Math.random() * 35];
    const path = [
      { translate: "0 0", easing: "ease-out" },
      { translate: `${across * 0.7}vmin ${-up}vmin`, opacity: 1, offset: 0.3, easing: "ease-in" },
      { translate: `${across}vmin 50vmin`, opacity: 0, rotate: `${across * 20}deg` },
    ];
    bit.animate(path, 1300 + Math.random() * 900).onfinish = () => bit.remove();
  }
}

export function celebrate(result, newBest) {
  sound(result !== "dark" ? "end" : newBest ? "best" : "win");
  if (result === "dark" && !calm.matches) confetti(newBest ? 70 : 30);
}

// Shows over the empty board for a moment, and takes no taps.
export function announceLevel(title, remark) {
  sound("level");
  $("banner").replaceChildren(element("b", {}, title), remark);
  clearTimeout(bannerTimer);
  bannerTimer = setTimeout(() => $("banner").replaceChildren(), BANNER_MS);
}
