// The frame of the page: the three steps, the language, and undoing.

import { byId, follow, poll, post, refresh, say, shortcuts, showingErrors, state } from "./api.js";
import "./build.js";
import "./long_recording.js";
import "./record.js";
import "./review.js";

const STEPS = ["record", "review", "build"];

function show(step) {
  for (const name of STEPS) {
    const [tab, panel] = [byId(`${name}-tab`), byId(name)];
    const wasShown = !panel.hidden;
    tab.setAttribute("aria-selected", name === step);
    tab.tabIndex = name === step ? 0 : -1;
    panel.hidden = name !== step;
    if (wasShown !== (name === step)) panel.dispatchEvent(new Event(wasShown ? "left" : "entered"));
  }
  history.replaceState(null, "", `#${step}`);
}

function goTo(step) {
  show(step);
  byId(`${step}-tab`).focus();
}

STEPS.forEach((step, index) => {
  byId(`${step}-tab`).onclick = () => show(step);
  byId(`${step}-tab`).onkeydown = (event) => {
    const offset = { ArrowRight: 1, ArrowLeft: STEPS.length - 1 }[event.key];
    if (offset) goTo(STEPS[(index + offset) % STEPS.length]);
  };
});
document.addEventListener("show-step", (event) => show(event.detail));

async function undo() {
  if (!state.undo || state.read_only) return;
  try {
    await post("undo", undefined, { number: state.undo.number });
  } finally {
    await refresh();
    document.dispatchEvent(new Event("undone"));
  }
}

byId("undo").onclick = showingErrors(undo);
shortcuts(document.body, { 1: () => goTo("record"), 2: () => goTo("review"), 3: () => goTo("build"), u: undo });

byId("language-form").onsubmit = showingErrors(async () => {
  await post("language", { text: byId("language").value });
  await refresh();
  document.querySelector("[aria-selected=true]").focus();
});

// An error stays until the person does something else.
for (const type of ["keydown", "pointerdown"]) document.addEventListener(type, () => say("error", ""), true);
document.addEventListener(
  "play",
  (event) => document.querySelectorAll("audio").forEach((player) => player !== event.target && player.pause()),
  true,
);

follow((now, earlier) => {
  const attention = now.counts.doubtful + now.counts.rejected;
  say("name", [now.name, now.language].filter(Boolean).join(" · "));
  say("attention", attention ? attention.toLocaleString("en") : "");
  say("problem", now.problem);
  say("read-only", now.read_only);
  say("saved-text", now.undo && `Last change: ${now.undo.summary}.`);
  byId("saved").hidden = !now.undo;
  byId("language-form").hidden = Boolean(now.language);
  if (earlier) return;
  document.title = `${now.name} · voxkiln studio`;
  byId("languages").append(...now.languages.map((code) => new Option(code)));
  const step = location.hash.slice(1);
  show(STEPS.includes(step) ? step : attention + now.counts.fine ? "review" : "record");
  if (!now.language) byId("language").focus();
});
poll();
