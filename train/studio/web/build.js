// Building a voice, and hearing it beside a recording.

import { byId, duration, follow, get, post, refresh, say, showingErrors, state } from "./api.js";
import { isRunning, showJob } from "./job.js";

const choices = [...byId("methods").querySelectorAll("input")];
const chosen = () => ({ method: choices.find((choice) => choice.checked)?.value, more: byId("more-keys").value });
let example = 0;
let commands = 0;

showJob("build", {
  running: "Building…",
  done: "The voice is built",
  failed: "The build failed",
  stopped: "Stopped. Build again to go on from here",
});

async function showCommand() {
  const number = ++commands;
  const command = await get("command", chosen()).catch((error) => error.message);
  if (number === commands) say("command", command);
}

async function showExample() {
  const { total, items } = await get("clips", { show: state.counts.fine ? "fine" : "all", start: example, count: 1 });
  if (!items.length && example) {
    example = 0;
    return showExample();
  }
  byId("example").hidden = !items[0]?.sound;
  byId("another").hidden = total < 2;
  if (items[0]?.sound) byId("recorded").src = items[0].sound;
  say("recorded-text", items[0]?.text);
}

async function speak(text) {
  if (byId("speak").ariaDisabled === "true") return;
  const player = byId("spoken");
  byId("speak").ariaDisabled = true;
  URL.revokeObjectURL(player.src);
  player.removeAttribute("src");
  player.load();
  byId("spoken-text").textContent = "Making the speech…";
  try {
    player.src = URL.createObjectURL(await post("say", { text }));
  } finally {
    byId("speak").ariaDisabled = false;
    byId("spoken-text").textContent = player.src ? text : "";
  }
  // A browser may refuse to start by itself after a long wait. The player's own button still works.
  await player.play().catch(() => {});
}

follow(({ methods, seconds, jobs, voice, language }, earlier) => {
  for (const choice of choices) {
    const needed = methods[choice.value];
    const remark = choice.parentElement.querySelector("small");
    choice.disabled = !needed;
    remark.className = seconds >= needed ? "reached" : "";
    if (!needed) say(remark, `Kokoro does not speak ${language}.`);
    else say(remark, seconds >= needed ? "✓ There is enough speech." : `It needs ${duration(needed)} of speech.`);
  }
  const usable = choices.filter((choice) => !choice.disabled);
  if (!usable.some((choice) => choice.checked)) usable[0].checked = true;
  byId("start-build").ariaDisabled = isRunning(jobs.build);
  byId("no-voice").hidden = Boolean(voice);
  byId("with-voice").hidden = !voice;
  say("voice-folder", voice?.folder);
  if (byId("build").hidden) return;
  if (language !== earlier?.language) showCommand();
  if (isRunning(earlier?.jobs.build) && jobs.build.state === "done") {
    showingErrors(showExample)();
    if (!document.activeElement.matches("input")) byId("sentence").focus();
  }
});

byId("build").addEventListener("entered", showingErrors(() => Promise.all([showCommand(), showExample()])));
byId("build-form").oninput = showCommand;
byId("build-form").onsubmit = showingErrors(async () => {
  await post("build", chosen());
  await refresh();
  byId("build-job").scrollIntoView({ block: "nearest" });
});
byId("listen").onsubmit = showingErrors(() => speak(byId("sentence").value));
byId("say-same").onclick = showingErrors(() => speak((byId("sentence").value = byId("recorded-text").textContent)));
byId("another").onclick = showingErrors(() => {
  example += 1;
  return showExample();
});
