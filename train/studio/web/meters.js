// What the Record step shows besides the sentence: the microphone's level, and the speech so far.

import { byId, counted, duration, follow, say } from "./api.js";

const BARS = 100;
const QUIETEST_DB = -60;
const FULL_SCALE = 0.98;
const ENOUGH = { clone: "to clone the voice", adapt: "to adapt a small voice", train: "to train a voice" };
let peaks = [];

/** Adds a bar for these samples. Without samples, it clears the bars. */
export function drawLevel(samples) {
  peaks = samples ? [...peaks.slice(1 - BARS), Math.max(...samples.map(Math.abs))] : [];
  const canvas = byId("wave");
  const pen = canvas.getContext("2d");
  const [colour, step] = [getComputedStyle(canvas).color, canvas.width / BARS];
  pen.clearRect(0, 0, canvas.width, canvas.height);
  for (let bar = 0; bar < BARS; bar++) {
    const peak = peaks.at(bar - BARS) ?? 0;
    const height = Math.max(4, canvas.height * Math.max(0, 1 - (20 * Math.log10(peak)) / QUIETEST_DB) ** 2);
    pen.fillStyle = peak >= FULL_SCALE ? "#e5261a" : colour;
    pen.globalAlpha = peak ? 1 : 0.35;
    pen.fillRect(bar * step, (canvas.height - height) / 2, step / 2, height);
  }
}

function milestone(method, needed, seconds) {
  const item = document.createElement("li");
  const bar = Object.assign(document.createElement("progress"), { max: needed, value: seconds, ariaLabel: method });
  item.className = seconds >= needed ? "reached" : "";
  item.append(bar, `${seconds >= needed ? "✓ " : ""}${method[0].toUpperCase()}${method.slice(1)}: ${duration(needed)}`);
  return item;
}

follow(({ seconds, methods, counts, language }, earlier) => {
  say("so-far", `${duration(seconds)} of speech in ${counted(counts.fine + counts.doubtful, "clip")}`);
  if (seconds === earlier?.seconds && language === earlier.language) return;
  const steps = Object.entries(methods);
  byId("milestones").replaceChildren(...steps.map(([method, needed]) => milestone(method, needed, seconds)));
  const reached = steps.findLast(([, needed]) => seconds >= needed);
  const next = steps.find(([, needed]) => seconds < needed);
  const sentences = [
    reached && `That is enough ${ENOUGH[reached[0]]}.`,
    reached?.[0] === "clone" && seconds < 60 && "A minute makes a better clone.",
    next && `${duration(Math.ceil(next[1] - seconds))} more will be enough ${ENOUGH[next[0]]}.`,
  ];
  say("enough", sentences.filter(Boolean).join(" "));
});
