// Faster speech at the same pitch, by overlapping frames where they are most alike (WSOLA), as `stretching.py` does.

const [HOP_SECONDS, LEEWAY_SECONDS] = [0.012, 0.007];

export function spedUp(samples, factor, sampleRate) {
  const [hop, leeway] = [HOP_SECONDS, LEEWAY_SECONDS].map((seconds) => Math.round(seconds * sampleRate));
  const held = new Float32Array(samples.length + 2 * (leeway + hop));
  held.set(samples, leeway);
  const rising = Float32Array.from({ length: hop }, (_, index) => Math.sin((Math.PI * index) / (2 * hop)) ** 2);
  const result = new Float32Array((Math.floor(samples.length / (factor * hop)) + 2) * hop);
  let [continuation, made] = [new Float32Array(hop), 0];
  for (let due = leeway; Math.floor(due) + leeway + 2 * hop <= held.length; due += factor * hop, made += hop) {
    const start = continuation.some(Boolean) ? mostAlike(held, continuation, Math.floor(due), leeway) : Math.floor(due);
    result.set(rising.map((share, index) => continuation[index] * (1 - share) + held[start + index] * share), made);
    continuation = held.subarray(start + hop, start + 2 * hop);
  }
  result.set(rising.map((share, index) => continuation[index] * (1 - share)), made);
  return result.subarray(0, made + hop);
}

function mostAlike(held, frame, middle, leeway) {
  let [best, greatest] = [middle, -Infinity];
  for (let start = middle - leeway; start <= middle + leeway; start++) {
    let [product, energy] = [0, 1e-6];
    for (let index = 0; index < frame.length; index++) {
      product += held[start + index] * frame[index];
      energy += held[start + index] ** 2;
    }
    if (product / Math.sqrt(energy) > greatest) [best, greatest] = [start, product / Math.sqrt(energy)];
  }
  return best;
}
