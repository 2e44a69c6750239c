// Recording: the sentence to read, the take, and what the checks say about it.

import { byId, follow, get, post, refresh, say, shortcuts, showingErrors, state } from "./api.js";
import { clipCard, hasDraft, togglePlaying } from "./clip.js";
import { drawLevel } from "./meters.js";
import { asWav, openMicrophone } from "./microphone.js";

const LONGEST_SECONDS = 60;
// People press the key as they say the last sound.
const MILLISECONDS_AFTER_STOP = 250;
const lastCard = () => byId("last-take").firstElementChild;

let offer;
const skipped = [];
// The clip that the next take replaces, if any.
let again;
let microphone;
// "ready", "opening", "recording" or "saving".
let phase = "ready";
let blocks = [];
// What the take in progress is for, and a take that the studio has not saved.
let purpose;
let unsaved;

const upcoming = () => offer?.sentences.filter((text) => !skipped.includes(text)) ?? [];
const sentence = () => (again ? again.text || again.heard : upcoming()[0]);
const secondsTaken = () => blocks.reduce((sum, block) => sum + block.length, 0) / microphone.rate;

function whyNoSentence() {
  if (!state.language) return "Choose the language first.";
  if (again) return "This clip has no text. Write one in Review first.";
  if (!offer) return "Choosing sentences…";
  const cure = "Below, choose a text file with a sentence on each line, or add a long recording.";
  if (!offer.total) return `There is no built-in list of sentences for ${state.language}. ${cure}`;
  return offer.remaining ? "You have skipped all the rest. Go back to read them." : `You have read them all. ${cure}`;
}

function render() {
  const text = sentence();
  const position = offer && `Sentence ${offer.total - offer.remaining + 1} of ${offer.total}`;
  say("prompt-label", text ? (again ? `Recording ${again.id} again` : position) : "");
  say("prompt", text || whyNoSentence());
  byId("prompt").classList.toggle("none", !text);
  byId("booth").classList.toggle("recording", phase === "recording");
  const labels = { ready: again ? "Redo" : "Record", opening: "Wait…", recording: "Stop", saving: "Saving…" };
  say("take-label", labels[phase]);
  say("skip", again ? "Keep it" : "Skip");
  // A button that is really disabled would lose the keyboard's focus.
  byId("take").ariaDisabled = !text || Boolean(unsaved) || ["opening", "saving"].includes(phase);
  byId("skip").ariaDisabled = phase !== "ready" || !(text || again);
  byId("back").ariaDisabled = phase !== "ready" || !skipped.length || Boolean(again);
  byId("unsaved").hidden = !unsaved || phase === "saving";
}

async function loadSentences() {
  if (state.language && !state.read_only) offer = await get("sentences");
  const builtIn = "The built-in sentences are model-written. Those with the most new sounds come first.";
  say("sentences-source", offer?.source ? `The sentences are from ${offer.source}.` : offer?.total ? builtIn : "");
  say("coverage", offer?.sounds ? `${offer.sounds_recorded} of ${offer.sounds} sounds covered` : "");
  render();
}

function showTake(clip) {
  byId("last-take").replaceChildren(...(clip ? [clipCard(clip)] : []));
  showVerdict(clip);
}

function showVerdict(clip) {
  const words = clip?.heard !== null ? " Whisper heard its words." : state.not_heard_since ? "" : " Whisper is listening…";
  const verdicts = { fine: `✓ The take is clean.${words}`, "left out": "This take is left out." };
  byId("verdict").className = clip?.status === "fine" ? "good" : "poor";
  byId("verdict").textContent = clip ? (verdicts[clip.status] ?? "This take is saved, but needs a look.") : "";
}

function closeMicrophone() {
  microphone?.close();
  microphone = undefined;
  drawLevel();
}

function onSamples(samples) {
  drawLevel(samples);
  if (phase === "ready") return;
  blocks.push(samples);
  if (phase === "recording" && secondsTaken() >= LONGEST_SECONDS) showingErrors(stop)();
}

async function listMicrophones() {
  const devices = (await navigator.mediaDevices.enumerateDevices()).filter(({ kind }) => kind === "audioinput");
  const option = ({ label, deviceId }) => new Option(label, deviceId, false, deviceId === microphone?.deviceId);
  byId("microphone").replaceChildren(...devices.map(option));
  byId("microphone").parentElement.hidden = devices.length < 2;
}

async function start() {
  document.querySelectorAll("audio").forEach((player) => player.pause());
  purpose = { text: sentence(), key: again?.key, seen: again?.text, speaker: byId("speaker").value };
  blocks = [];
  if (!microphone) {
    phase = "opening";
    render();
    try {
      microphone = await openMicrophone(byId("microphone").value, onSamples, showingErrors(leave));
    } finally {
      phase = "ready";
      render();
    }
    if (byId("record").hidden) return closeMicrophone();
    if (microphone.isProcessed) say("error", "This browser filters the microphone, and a voice would learn that.");
    listMicrophones();
  }
  phase = "recording";
  render();
}

async function stop() {
  const { rate } = microphone;
  phase = "saving";
  render();
  await new Promise((resolve) => setTimeout(resolve, MILLISECONDS_AFTER_STOP));
  unsaved = { samples: new Blob(blocks), query: { ...purpose, rate } };
  await save();
}

async function save() {
  phase = "saving";
  render();
  let clip;
  try {
    clip = await post("takes", unsaved.samples, unsaved.query);
  } catch (error) {
    // The row that it was for has changed, so saving again makes a row of its own.
    if (error.isConflict) delete unsaved.query.key;
    say("unsaved-why", error.message);
    byId("download-take").href = URL.createObjectURL(asWav(unsaved.samples, unsaved.query.rate));
    phase = "ready";
    return render();
  }
  unsaved = undefined;
  // A take with a fault is offered again at once.
  again = clip && clip.status !== "fine" ? clip : undefined;
  showTake(clip);
  try {
    await Promise.all([refresh(), loadSentences()]);
  } finally {
    phase = "ready";
    render();
  }
}

function toggle() {
  if (phase === "recording") return stop();
  if (phase === "ready" && sentence() && !unsaved) return start();
}

function whenReady(action) {
  return () => {
    if (phase === "ready") action();
    render();
  };
}

const skip = whenReady(() => (again ? (again = undefined) : sentence() && skipped.push(sentence())));
const back = whenReady(() => again || skipped.pop());
const redo = whenReady(() => {
  if (lastCard() && lastCard().clip.status !== "left out") again = lastCard().clip;
  byId("take").focus();
});

function cancel() {
  if (phase === "recording") phase = "ready";
  else if (phase === "ready") again = undefined;
  render();
}

async function leave() {
  const saving = phase === "recording" && stop();
  closeMicrophone();
  await saving;
}

/** The last take as it is now: Whisper may have heard it since, or it may have been undone. */
async function followTake() {
  const card = lastCard();
  const clip = card && (await get("clip", { key: card.clip.key }));
  const isBusy = !card || card !== lastCard() || hasDraft(card) || card.querySelector(".editor");
  if (isBusy || (clip?.html === card.clip.html && clip.heard === card.clip.heard)) return;
  if (again?.key === card.clip.key) again = clip ?? undefined;
  if (clip?.html === card.clip.html) showVerdict((card.clip = clip));
  else if (card.querySelector("audio")?.paused !== false) showTake(clip);
  render();
}

follow((now, earlier) => {
  for (const id of ["booth", "long"]) byId(id).hidden = Boolean(now.read_only);
  if (String(now.speakers) !== String(earlier?.speakers)) {
    const chosen = byId("speaker").value;
    byId("speaker").replaceChildren(...now.speakers.map((name) => new Option(name, name, false, name === chosen)));
    byId("speaker").parentElement.hidden = now.speakers.length < 2;
  }
  if (byId("record").hidden) return;
  if (now.language !== earlier?.language) showingErrors(loadSentences)();
  if (lastCard() && (now.unheard || now.version !== earlier?.version || lastCard().clip.heard === null)) {
    showingErrors(followTake)();
  }
});

byId("record").addEventListener(
  "entered",
  showingErrors(async () => {
    drawLevel();
    render();
    await Promise.all([loadSentences(), followTake()]);
  }),
);
byId("record").addEventListener("left", showingErrors(leave));
byId("last-take").addEventListener("changed", ({ target: { clip } }) => {
  if (again) again = ["doubtful", "rejected"].includes(clip.status) ? clip : undefined;
  showVerdict(clip);
  showingErrors(loadSentences)();
});
document.addEventListener("undone", showingErrors(() => byId("record").hidden || loadSentences()));
document.addEventListener("record-again", ({ detail: clip }) => {
  if (phase !== "ready") return;
  again = clip;
  document.dispatchEvent(new CustomEvent("show-step", { detail: "record" }));
  render();
  byId("take").focus();
});
addEventListener("beforeunload", (event) => (unsaved || phase !== "ready") && event.preventDefault());

byId("take").onclick = showingErrors(toggle);
// After a click on either of these, Space has to record, and not to skip again.
for (const [id, action] of Object.entries({ skip, back })) {
  byId(id).onclick = (event) => {
    action();
    if (event.detail) byId("take").focus();
  };
}
byId("save-again").onclick = showingErrors(save);
byId("discard").onclick = () => {
  unsaved = undefined;
  render();
  byId("take").focus();
};
byId("microphone").onchange = showingErrors(leave);
byId("own-sentences").onchange = showingErrors(async ({ target }) => {
  const [file] = target.files;
  if (!file) return;
  await post("sentences", undefined, { upload: await post("uploads", file, { name: file.name }) });
  skipped.length = 0;
  await loadSentences();
  byId("take").focus();
});
shortcuts(byId("record"), {
  " ": toggle,
  p: () => phase === "ready" && togglePlaying(lastCard()?.querySelector("audio")),
  r: redo,
  ArrowRight: skip,
  ArrowLeft: back,
  Escape: cancel,
});
