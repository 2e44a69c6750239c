// The demo page. All that it knows of speech is in voxkiln.js.
const page = Object.fromEntries([...document.querySelectorAll("[id]")].map((element) => [element.id, element]));
const provider = new URLSearchParams(location.search).get("provider") === "wasm" ? "wasm" : "webgpu";
const worker = new Worker(new URL(`worker.js?provider=${provider}`, import.meta.url), { type: "module" });
const element = (tag, properties) => Object.assign(document.createElement(tag), properties);
let [request, sampleRate, sound, playsUntil] = [0];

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
  page.speak.disabled = !voices.length;
  page.status.textContent = voices.length ? "Ready." : "";
}

function showRuntime({ provider, weights, arithmetic, fallback }) {
  const where = provider === "webgpu" ? "WebGPU" : "WebAssembly";
  const mixed = arithmetic === "fp16" ? "fp16 and fp32" : "fp32";
  page.runtime.textContent = `Runs on ${where}, with ${weights} weights and ${mixed} arithmetic.`;
  page.fallback.textContent = fallback ? `WebGPU is not used: ${fallback}.` : "";
}

function play(samples) {
  const buffer = new AudioBuffer({ length: samples.length, sampleRate });
  buffer.copyToChannel(samples, 0);
  const source = new AudioBufferSourceNode(sound, { buffer });
  source.connect(sound.destination);
  playsUntil = Math.max(playsUntil, sound.currentTime);
  source.start(playsUntil);
  playsUntil += buffer.duration;
}

function stop(status) {
  worker.postMessage({ id: ++request });
  sound?.close();
  sound = undefined;
  page.player.pause();
  page.status.textContent = status;
}

worker.onerror = () => (page.error.textContent = "The page's scripts did not load. Serve the whole bundle over http.");
worker.onmessage = ({ data }) => {
  if (data.runtime) showRuntime(data.runtime);
  if ("id" in data && data.id !== request) return;
  if (data.status) page.status.textContent = data.status;
  if (data.ready) showBundle(data.ready);
  if (data.piece) play(data.piece);
  if (data.error) [page.error.textContent, page.status.textContent] = [data.error, ""];
  if (data.file) {
    URL.revokeObjectURL(page.player.src);
    page.player.src = page.download.href = URL.createObjectURL(data.file);
    [page.result.hidden, page.status.textContent] = [false, "Done."];
  }
};

page.stop.onclick = () => stop("Stopped.");
page.form.onsubmit = (event) => {
  event.preventDefault();
  stop("Speaking…");
  [sound, playsUntil, page.error.textContent, page.result.hidden] = [new AudioContext(), 0, "", true];
  worker.postMessage({ id: request, text: page.text.value, voice: page.voice.value, speed: page.speed.valueAsNumber });
};
