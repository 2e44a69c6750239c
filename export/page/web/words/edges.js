// The sample at which each symbol starts, and then the one at which the last ends, from the model's durations.
// It mirrors `symbol_edges` in voxkiln's VITS engine and `timed_symbols` in its Kokoro engine, which have the reasons.
import { isSound } from "./matching.js";

export function symbolEdges(page, symbols, durations, audio) {
  const frames = Array.from(durations, (count) => Math.max(1, count));
  let total = 0;
  const ends = frames.map((count) => (total += count));
  const hop = audio.length / total;
  const edges = page.family === "vits" ? vitsEdges(frames, ends) : kokoroEdges(page.timing, symbols, ends, audio, Math.floor(hop));
  return edges.map((frame) => frame * hop);
}

// Every other id is a blank, of which the sound on either side gets half.
function vitsEdges(frames, ends) {
  return ends.flatMap((end, id) => (id % 2 ? [end - Math.min(frames[id] / 2, id === 1 ? frames[2] : Infinity)] : []));
}

// A sound begins a little before its symbol, and one before a pause ends where it is no longer heard.
function kokoroEdges({ leadFrames, quiet }, symbols, ends, audio, hop) {
  const edges = ends.slice(0, -1).map((end) => Math.max(0, end - leadFrames));
  const peak = (samples) => samples.reduce((most, sample) => Math.max(most, Math.abs(sample)), 0);
  const floor = quiet * peak(audio);
  symbols.forEach((symbol, place) => {
    const following = symbols[place + 1] ?? ".";
    if (!isSound(symbol) || following === " " || isSound(following)) return;
    while (edges[place + 1] > edges[place] + 1 && peak(audio.subarray((edges[place + 1] - 1) * hop, edges[place + 1] * hop)) <= floor) {
      edges[place + 1]--;
    }
  });
  return edges;
}
