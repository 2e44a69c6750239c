// The demo page. All that it knows of speech is in voxkiln.js.
import { Playback } from "./playback.js";
import { Transcript } from "./transcript.js";

const MORE_THREADS =
  " For more, serve the page over https with the headers “Cross-Origin-Opener-Policy: same-origin” and " +
  "“Cross-Origin-Embedder-Policy: require-corp”.";
const page = Object.fromEntries([...document.querySelectorAll("[id]")].map((element) => [element.id, element]));
const provider = new URLSearchParams(location.search).get("provider") === "wasm" ? "wasm" : "webgpu";
const worker = new Worker(new URL(`worker.js?provider=${provider}`, import.meta.url), { type: "module" });
const element = (tag, properties) => Object.assign(document.createElement(tag), properties);
let [request, sampleRate, playback] = [0];
const transcript = new Transcript(page.transcript, () => (page.player.paused ? (playback?.position ?? null) : page.player.currentTime));

function languageName(code) {
  try {
    return new Intl.DisplayNames(["en"], { type: "language" }).of(code);
  } catch {
    // eSpeak has codes that no standard knows.
    return code;
  }
}

function showBundle({ name, standIn, voices, absent, licences, ...rest }) {
  sampleRate = rest.sampleRate;
  document.title = page.name.textContent = standIn ? `${name} (stand-in: random weights)` : name;
  for (const language of new Set(voices.map((voice) => voice.language))) {
    const group = page.voice.appendChild(element("optgroup", { label: languageName(language) }));
    group.append(...voices.filter((voice) => voice.language === language).map(({ id }) => new Option(id, id)));
  }
  const reasons = Object.entries(absent).map(([code, reason]) => `${languageName(code)} is not offered. ${reason}`);
  page.absent.textContent = reasons.join(" ");
  for (const { covers, terms, file } of licences) {
    const item = page.licences.appendChild(element("li", { textContent: `${covers}: ${terms} ` }));
    if (file) item.append(element("a", { href: `./${file}`, textContent: "Licence" }));
  }
  page.speak.disabled = page.stop.disabled = !voices.length;
  page.status.textContent = voices.length ? "Ready." : "";
}

function showRuntime({ provider, weights, arithmetic, threads, fallback }) {
  const where = provider === "webgpu" ? "WebGPU" : "WebAssembly";
  const mixed = arithmetic === "fp16" ? "fp16 and fp32" : "fp32";
  page.runtime.textContent = `Runs on ${where}, with ${weights} weights and ${mixed} arithmetic.`;
  page.fallback.textContent = fallback ? `WebGPU is not used: ${fallback}.` : "";
  page.threads.textContent = `WebAssembly runs on ${threads} thread${threads > 1 ? "s" : ""}.${crossOriginIsolated ? "" : MORE_THREADS}`;
}

function showProgress({ status, bytes }) {
  // A screen reader would repeat the status each time that it is set.
  if (page.status.textContent !== status) page.status.textContent = status;
  page.loading.hidden = !bytes;
  if (!bytes) return;
  Object.assign(page.progress, { max: bytes.total, value: bytes.loaded });
  page.megabytes.textContent = `${Math.round(bytes.loaded / 1e6)} of ${Math.round(bytes.total / 1e6)} MB`;
}

// Ends the synthesis, and the speech that plays as it is made.
function stopSpeaking(status) {
  worker.postMessage({ id: ++request });
  playback?.stop();
  playback = undefined;
  page.status.textContent = status;
}

function fail(message) {
  stopSpeaking("");
  [page.error.textContent, page.loading.hidden] = [message, true];
}

function play({ piece, words }) {
  playback.add(piece);
  transcript.add(words);
  transcript.follow();
}

async function offer(file) {
  const mine = request;
  URL.revokeObjectURL(page.player.src);
  page.player.src = page.download.href = URL.createObjectURL(file);
  page.result.hidden = false;
  await playback.ended;
  if (mine === request) page.status.textContent = "Done.";
}

worker.onerror = () => fail("The page's scripts are missing or cut off. Copy the whole bundle to the host again.");
worker.onmessage = ({ data }) => {
  if (data.runtime) showRuntime(data.runtime);
  if ("id" in data && data.id !== request) return;
  if (data.status) showProgress(data);
  if (data.ready) showBundle(data.ready);
  if (data.piece) play(data);
  if (data.error) fail(data.error);
  if (data.file) offer(data.file);
};

// The player takes over from the speech that may still be playing, so that two copies are never heard at once.
page.player.onplay = () => (page.result.hidden ? page.player.pause() : stopSpeaking("Speaking…"));
page.player.onplaying = () => transcript.follow();
page.player.onpause = () => {
  if (!playback) page.status.textContent = page.player.ended ? "Done." : "Stopped.";
};
page.stop.onclick = () => {
  stopSpeaking("Stopped.");
  page.player.pause();
};
page.form.onsubmit = (event) => {
  event.preventDefault();
  stopSpeaking("Speaking…");
  page.player.pause();
  [playback, page.error.textContent, page.result.hidden] = [new Playback(sampleRate), "", true];
  transcript.reset(page.text.value);
  worker.postMessage({ id: request, text: page.text.value, voice: page.voice.value, speed: page.speed.valueAsNumber });
};
