// Routes are relative, so that the page also works under a proxy's prefix.
const page = Object.fromEntries([...document.querySelectorAll("[id]")].map((element) => [element.id, element]));
let models = [];
let speaking = null;

async function ask(route, options = {}) {
  const headers = { "Content-Type": "application/json" };
  if (page.key.value) headers.Authorization = `Bearer ${page.key.value}`;
  const reply = await fetch(route, { ...options, headers });
  if (reply.ok) return reply;
  if (reply.status === 401) {
    page["key-field"].hidden = false;
    throw new Error("Enter this server's API key.");
  }
  throw new Error((await reply.json()).error.message);
}

const list = async (route) => (await ask(route)).json();

function offer(select, names, ...first) {
  select.replaceChildren(...first, ...names.map((name) => new Option(name, name)));
}

async function showModels() {
  models = (await list("v1/models")).data;
  offer(page.model, models.map((model) => model.id));
  await showModel();
}

async function showModel() {
  const id = page.model.value;
  const routes = ["voices", "languages", "features"].map((what) => `v1/audio/${what}?model=${encodeURIComponent(id)}`);
  const [{ voices }, { languages }, features] = await Promise.all(routes.map(list));
  if (id !== page.model.value) return;
  const model = models.find((each) => each.id === id);
  const tags = features.expression_tags.length ? ` Tags: ${features.expression_tags.join(" ")}` : "";
  page.about.textContent = `${model.name} on ${model.target}.${tags}`;
  offer(page.voice, voices.map((voice) => voice.id));
  offer(page.language, languages, new Option("automatic", ""));
  [page.speed.min, page.speed.max] = features.limits.speed;
}

async function speak() {
  speaking?.abort();
  const mine = (speaking = new AbortController());
  const format = page.format.value;
  const body = JSON.stringify({
    model: page.model.value,
    voice: page.voice.value,
    language: page.language.value,
    speed: page.speed.valueAsNumber,
    input: page.text.value,
    response_format: format,
    stream: false,
  });
  page.status.textContent = "Speaking…";
  page.stop.hidden = false;
  let outcome = "";
  try {
    const reply = await ask("v1/audio/speech", { method: "POST", body, signal: mine.signal });
    const audio = await reply.blob();
    URL.revokeObjectURL(page.player.src);
    page.player.src = page.download.href = URL.createObjectURL(audio);
    page.download.download = `speech.${format}`;
    page.result.hidden = false;
    const [seconds, taken] = [+reply.headers.get("X-TTS-Audio-S"), reply.headers.get("X-TTS-Gen-Ms") / 1000];
    outcome = `${seconds.toFixed(1)} s of speech in ${taken.toFixed(1)} s`;
    // A browser may refuse to start by itself. The player's own button still works.
    page.player.play().catch(() => {});
  } finally {
    if (speaking === mine) {
      page.status.textContent = outcome;
      page.stop.hidden = true;
    }
  }
}

const showingErrors = (action) => async (event) => {
  event?.preventDefault();
  page.error.textContent = "";
  try {
    await action();
  } catch (error) {
    if (error.name !== "AbortError") page.error.textContent = error.message;
  }
};

page.form.onsubmit = showingErrors(speak);
page.model.onchange = showingErrors(showModel);
page.key.onchange = showingErrors(showModels);
page.stop.onclick = () => speaking.abort();
showingErrors(showModels)();
