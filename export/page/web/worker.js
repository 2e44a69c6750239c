// The model runs here, so that the page answers while it works.
import { load, wav } from "./voxkiln.js";

const provider = new URL(import.meta.url).searchParams.get("provider") === "wasm" ? "wasm" : "webgpu";
const loading = load(undefined, { provider, onProgress: (status, bytes) => postMessage({ status, bytes }) });
let wanted;
let turn = loading.then(
  ({ name, standIn, voices, absent, licences, sampleRate, runtime }) =>
    postMessage({ ready: { name, standIn, voices, absent, licences, sampleRate }, runtime }),
  (error) => postMessage({ error: error.message ?? String(error) }),
);

async function speak({ id, text, voice, speed }) {
  try {
    const [speaker, pieces] = [await loading, []];
    for await (const piece of speaker.stream(text, { voice, speed })) {
      pieces.push(piece);
      postMessage({ id, piece, words: piece.words, runtime: speaker.runtime });
      // Lets a later message in.
      await new Promise((resolve) => setTimeout(resolve));
      if (id !== wanted) return;
    }
    postMessage({ id, file: wav(pieces, speaker.sampleRate) });
  } catch (error) {
    postMessage({ id, error: error.message ?? String(error) });
  }
}

onmessage = ({ data }) => {
  wanted = data.id;
  if (data.text !== undefined) turn = turn.then(() => data.id === wanted && speak(data));
};
