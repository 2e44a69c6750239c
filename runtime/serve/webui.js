import { Transcript } from "./transcript.js";

// Routes are relative, so that the page also works under a proxy's prefix.
const page = Object.fromEntries([...document.querySelectorAll("[id]")].map((element) => [element.id, element]));
const LOST = "The connection to the server was lost. Check that it is running, and try again.";
const languageNames = new Intl.DisplayNames(["en"], { type: "language" });
const MEDIA_TYPES = { mp3: "audio/mpeg", opus: "audio/ogg", aac: "audio/aac", flac: "audio/flac", wav: "audio/wav" };
const transcript = new Transcript(page.transcript, () => (page.player.paused ? null : page.player.currentTime));
let models = [];
let listing = null;
let speaking = null;

class WrongKey extends Error {}

async function ask(route, read, options = {}) {
  const headers = { "Content-Type": "application/json" };
  const key = page.key.value.trim();
  if (/[^ -~]/.test(key)) throw new WrongKey("That API key is wrong: a key has only ASCII characters.");
  if (key) headers.Authorization = `Bearer ${key}`;
  let reply, content;
  try {
    reply = await fetch(route, { ...options, headers });
    // A proxy's errors are not JSON.
    content = await (reply.ok ? read(reply) : reply.json().catch(() => null));
  } catch (error) {
    throw error.name === "AbortError" ? error : new Error(LOST);
  }
  if (reply.ok) return content;
  if (reply.status !== 401) throw content?.error ? refusal(content.error) : new Error(`The server answered ${reply.status}. Try again.`);
  throw new WrongKey(key ? "That API key is wrong. Check it, and try again." : "Enter this server's API key.");
}

// The server's message starts with the name of the request's field, which means nothing on this page.
const refusal = ({ message, param }) => new Error(message.startsWith(`${param}: `) ? message.slice(param.length + 2) : message);

const list = (route) => ask(route, (reply) => reply.json());

function languageName(code) {
  try {
    return code === "na" ? "none" : languageNames.of(code);
  } catch {
    return code;
  }
}

// What was chosen stays chosen.
function offer(select, options) {
  const chosen = select.value;
  select.replaceChildren(...options);
  if ([...select.options].some((option) => option.value === chosen)) select.value = chosen;
}

function byLanguage(voices) {
  return [...new Set(voices.map((voice) => voice.language))].map((language) => {
    const group = document.createElement("optgroup");
    group.label = language ? languageName(language) : "Any language";
    for (const { id, label, gender } of voices.filter((voice) => voice.language === language)) {
      const details = [gender, language && group.label].filter(Boolean).join(", ");
      const option = group.appendChild(new Option(details ? `${label} (${details})` : label, id));
      option.dataset.language = language ?? "";
    }
    return group;
  });
}

async function showModels() {
  models = (await list("v1/models")).data;
  offer(page.model, models.map((model) => new Option(model.id)));
  await showModel();
}

async function showModel() {
  const id = page.model.value;
  const route = (what) => list(`v1/audio/${what}?model=${encodeURIComponent(id)}`);
  const { voices } = await route("voices");
  if (id !== page.model.value) return;
  offer(page.voice, byLanguage(voices));
  const [{ languages }, features] = await Promise.all(["languages", "features"].map(route));
  if (id !== page.model.value) return;
  const model = models.find((each) => each.id === id);
  const tags = features.expression_tags.length ? ` Tags: ${features.expression_tags.join(" ")}` : "";
  page.about.textContent = `${model.name} on ${model.target}.${tags}`;
  offer(page.language, [new Option("automatic", ""), ...languages.map((code) => new Option(languageName(code), code))]);
  [page.speed.min, page.speed.max] = features.limits.speed;
}

// The events of a reply hold the parts of one audio file, and the words that are said in them.
async function speechIn(reply, format) {
  const lines = (await reply.text()).split("\n").filter((line) => line.startsWith("data: "));
  const events = lines.map((line) => JSON.parse(line.slice("data: ".length)));
  if (events.pop()?.type !== "speech.audio.done") throw new Error(LOST);
  const parts = events.map(({ audio }) => Uint8Array.from(atob(audio), (byte) => byte.charCodeAt(0)));
  const words = events.flatMap((event) => event.words ?? []);
  return { audio: new Blob(parts, { type: MEDIA_TYPES[format] }), words, headers: reply.headers };
}

async function speak() {
  speaking?.abort();
  const [mine, text] = [(speaking = new AbortController()), page.text.value];
  page.player.pause();
  transcript.reset(text);
  [page.status.textContent, page.stop.hidden, page.result.hidden] = ["Speaking…", false, true];
  let outcome = "";
  try {
    // The click that leaves the key's field also starts the lists.
    await listing.catch(() => (listing = showModels()));
    const format = page.format.value;
    const body = JSON.stringify({
      model: page.model.value,
      voice: page.voice.value,
      language: page.language.value,
      speed: page.speed.valueAsNumber,
      input: text,
      response_format: format,
      // A whole file has its length in its header, which players and other programs need.
      stream: false,
      stream_format: "sse",
    });
    const read = (reply) => speechIn(reply, format);
    const { audio, words, headers } = await ask("v1/audio/speech", read, { method: "POST", body, signal: mine.signal });
    URL.revokeObjectURL(page.player.src);
    page.player.src = page.download.href = URL.createObjectURL(audio);
    page.download.download = `speech.${format}`;
    page.result.hidden = false;
    transcript.add(words);
    const [seconds, taken] = [+headers.get("X-TTS-Audio-S"), headers.get("X-TTS-Gen-Ms") / 1000];
    outcome = `${seconds.toFixed(1)} s of speech in ${taken.toFixed(1)} s`;
    // A browser may refuse to start by itself. The player's own button still works.
    page.player.play().catch(() => {});
  } finally {
    if (speaking === mine) {
      speaking = null;
      page.status.textContent = mine.signal.aborted ? "Stopped." : outcome;
      showStop();
    }
  }
}

function showStop() {
  page.stop.hidden = !speaking && page.player.paused;
}

function showError(error) {
  const isOfTheKey = error instanceof WrongKey;
  if (isOfTheKey) page["key-message"].append(page.error);
  else page.form.after(page.error);
  page["key-field"].hidden &&= !isOfTheKey;
  page.error.textContent = error.message;
  // On a phone, the message may lie beyond either edge of the screen.
  (isOfTheKey ? page["key-field"] : page.error).scrollIntoView({ block: "nearest" });
}

const showingErrors = (action) => async (event) => {
  event?.preventDefault();
  page.error.textContent = "";
  try {
    await action();
  } catch (error) {
    if (error.name !== "AbortError") showError(error);
  }
};

page.form.onsubmit = showingErrors(speak);
page.model.onchange = showingErrors(() => {
  page.language.value = "";
  return (listing = showModel());
});
// A language that was chosen for one voice would give the next a foreign accent, unless that voice speaks any.
page.voice.onchange = () => {
  if (page.voice.selectedOptions[0].dataset.language) page.language.value = "";
};
page.key.onchange = showingErrors(() => (listing = showModels()));
page.player.onplay = page.player.onpause = showStop;
page.player.onplaying = () => transcript.follow();
page.stop.onclick = () => {
  speaking?.abort();
  page.player.pause();
  page.status.textContent = "Stopped.";
};
page.key.onchange();
