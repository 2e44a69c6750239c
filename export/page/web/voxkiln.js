// Speak with a voxkiln bundle in a browser. voxkiln.d.ts describes what this exports.
import { watched } from "./faults.js";
import { Files, parsed } from "./files.js";
import { Reader } from "./text/reader.js";
import { spedUp } from "./stretching.js";
import { symbolEdges } from "./words/edges.js";
import { inWindows } from "./windows.js";
import * as ort from "./vendor/ort.js";

const STYLE_WIDTH = 256;
const LOADING = "Loading the model…";
const [PROBE, ESPEAK_DATA] = ["web/probe.bin", "web/vendor/espeak-ng.data"];

export async function load(bundle = new URL("..", import.meta.url), { provider = "webgpu", onProgress } = {}) {
  const base = new URL(String(bundle).replace(/\/?$/, "/"), globalThis.location?.href);
  onProgress?.(LOADING);
  const files = await Files.open(base);
  const page = parsed(await files.one("web/page.json"));
  const { reader, front, decoder } = await opened(page, files, (bytes) => onProgress?.(LOADING, bytes));
  onProgress?.("Checking that it speaks correctly here…");
  await decoder.open(provider);

  const voices = page.voices.filter(({ language }) => !(language in reader.absent));
  const voiceNamed = (id) => {
    const voice = voices.find((each) => id === undefined || each.id === id);
    if (!voice) throw new Error(id ? `There is no voice ${id} here.` : Object.values(reader.absent).join(" "));
    return voice;
  };
  const styles = {};
  const inputsFor = async (voice, ids, speed) => {
    if (page.family === "kokoro") {
      styles[voice.id] ??= new Float32Array((await files.one(`voices/${voice.id}.bin`)).buffer);
      const style = styles[voice.id].slice((ids.length - 1) * STYLE_WIDTH, ids.length * STYLE_WIDTH);
      return { input_ids: integers([0, ...ids, 0], 2), style: floats(style, 2), speed: floats([speed], 1) };
    }
    // Durations are rounded up, so a part of the length does not follow the scale.
    const [noise, length, noiseW] = page.scales;
    const scale = (1 / speed - page.roundedShare) / (1 - page.roundedShare);
    return {
      input: integers(ids, 2),
      input_lengths: integers([ids.length], 1),
      scales: floats([noise, length * scale, noiseW], 1),
      ...(voice.speaker !== null && { sid: integers([voice.speaker], 1) }),
    };
  };
  const read = (text, { voice } = {}) => reader.read(text, voiceNamed(voice).language);
  return {
    ...Object.fromEntries(["name", "standIn", "sampleRate", "licences"].map((key) => [key, page[key]])),
    voices: voices.map(({ id, language }) => ({ id, language })),
    absent: reader.absent,
    get runtime() {
      return decoder.runtime;
    },
    read: (text, options) => read(text, options).map(({ timeline, ...piece }) => piece),
    async *stream(text, { voice, speed = 1 } = {}) {
      const [[slowest, fastest], [clearest, reached]] = [page.speeds, page.fastest];
      if (!(speed >= slowest && speed <= fastest)) throw new Error(`Give a speed from ${slowest} to ${fastest}.`);
      // Beyond the fastest speed that the model says clearly, its speech is compressed the rest of the way.
      const pace = Math.min(Math.max(slowest, speed * page.speed), fastest);
      const factor = pace > clearest ? pace / reached : 1;
      let made = 0;
      for (const { phonemes, ids, pause, isAsked, timeline } of read(text, { voice })) {
        const gap = Math.round((isAsked ? pause : pause / pace) * page.sampleRate);
        let [samples, words] = [[], []];
        if (ids.length) {
          const inputs = await inputsFor(voiceNamed(voice), ids, Math.min(pace, clearest));
          const { symbol_durations: durations, ...features } = await front.run(inputs);
          const [spoken, symbols] = [await inWindows(features, page.windows, (part) => decoder.run(part)), [...phonemes]];
          const seconds = (edge) => Math.round((1000 * (made + gap + edge / factor)) / page.sampleRate) / 1000;
          words = timeline.words(symbols, symbolEdges(page, symbols, durations.data, spoken).map(seconds));
          samples = factor === 1 ? spoken : spedUp(spoken, factor, page.sampleRate);
        }
        const piece = new Float32Array(gap + samples.length);
        piece.set(samples.map((sample) => sample / (page.gain ?? 1)), gap);
        made += piece.length;
        yield Object.assign(piece, { words });
      }
    },
  };
}

// The front's files are freed when this returns. The decoder keeps its own, in case it has to leave the GPU.
async function opened(page, files, onProgress) {
  const lexicons = Object.values(page.languages).flatMap(({ lexiconFiles = [] }) => lexiconFiles);
  const whole = ["decoder.onnx", ...Object.values(page.weights).flat(), PROBE, ESPEAK_DATA, ...lexicons];
  // The second part of the front gives it one more output, which has the durations.
  const joined = { wasm: page.wasm, "front.onnx": ["front.onnx", "web/durations.bin"] };
  const content = await files.all({ ...joined, ...Object.fromEntries(whole.map((name) => [name, [name]])) }, onProgress);
  const graph = (name) => ({
    file: content[`${name}.onnx`],
    externalData: page.weights[name].map((path) => ({ path, data: content[path] })),
  });
  const words = Object.fromEntries(lexicons.map((name) => [name, parsed(content[name])]));
  const reader = await Reader.open(page, content[ESPEAK_DATA].buffer, words);
  ort.env.logLevel = "error";
  ort.env.wasm.wasmBinary = content.wasm;
  const front = await session(graph("front"), "wasm");
  return { reader, front, decoder: new Decoder(page, graph("decoder"), new Float32Array(content[PROBE].buffer)) };
}

// With this, a graph fails to load if the library would move any of its nodes from the GPU to the CPU.
const ALL_ON_THE_GPU = { session: { disable_cpu_ep_fallback: "1" } };
function session({ file, externalData }, provider) {
  const extra = provider === "webgpu" ? structuredClone(ALL_ON_THE_GPU) : {};
  return ort.InferenceSession.create(file, { externalData, executionProviders: [provider], logSeverityLevel: 3, extra });
}

const shape = (values, rank) => (rank === 2 ? [1, values.length] : [values.length]);
const integers = (values, rank) => new ort.Tensor(BigInt64Array.from(values, BigInt), shape(values, rank));
const floats = (values, rank) => new ort.Tensor(Float32Array.from(values), shape(values, rank));

// The graph for the GPU, which stays there only while it gives the right answer.
class Decoder {
  constructor(page, graph, probe) {
    Object.assign(this, { page, graph, probe });
  }

  async open(provider, fallback = null) {
    const { arithmetic, smallestSnrDb } = this.page.probe;
    try {
      if (provider === "webgpu") await requireAdapter(arithmetic);
      // Releasing a session of a lost device fails, and there is nothing to do about that.
      await this.session?.release().catch(() => {});
      this.session = await session(this.graph, provider);
      this.device = provider === "webgpu" ? await ort.env.webgpu.device : null;
      const probeSnrDb = await this.replay();
      if (!(probeSnrDb >= smallestSnrDb)) {
        throw new Error(`it gave a wrong result for a known input (${probeSnrDb.toFixed(0)} dB; ${smallestSnrDb} is needed)`);
      }
      // WebAssembly widens fp16.
      const ran = provider === "webgpu" ? arithmetic : "fp32";
      const threads = ort.env.wasm.numThreads;
      this.runtime = { provider, weights: this.page.precision, arithmetic: ran, threads, fallback, probeSnrDb };
    } catch (error) {
      const reason = error.message ?? String(error);
      if (provider === "wasm") throw new Error(`The model does not run here: ${reason}.`);
      await this.open("wasm", reason);
    }
  }

  async replay() {
    let start = 0;
    const inputs = this.page.probe.inputs.map(([name, dims]) => {
      const values = this.probe.slice(start, (start += dims.reduce((a, b) => a * b)));
      return [name, new ort.Tensor(values, dims)];
    });
    const [expected, actual] = [this.probe.subarray(start), await this.samples(Object.fromEntries(inputs))];
    let [signal, noise] = [0, 1e-30];
    expected.forEach((value, index) => ((signal += value ** 2), (noise += (value - actual[index]) ** 2)));
    return 10 * Math.log10(signal / noise);
  }

  async samples(inputs) {
    const run = () => this.session.run(inputs);
    return Object.values(await (this.device ? watched(this.device, run) : run()))[0].data;
  }

  // Some GPUs pass a short probe, and fail on a long sentence.
  async run(inputs) {
    try {
      const samples = await this.samples(inputs);
      if (samples.every((sample) => Math.abs(sample) < 8) && samples.some(Boolean)) return samples;
      throw new Error("it gave samples that cannot be speech");
    } catch (error) {
      if (this.runtime.provider === "wasm") throw error;
      await this.open("wasm", error.message ?? String(error));
      return this.run(inputs);
    }
  }
}

async function requireAdapter(arithmetic) {
  if (!globalThis.isSecureContext) throw new Error("it needs https, or localhost");
  const adapter = await navigator.gpu?.requestAdapter({ powerPreference: "high-performance" });
  if (!adapter) throw new Error("this browser has no WebGPU adapter");
  if (arithmetic === "fp16" && !adapter.features.has("shader-f16")) throw new Error("this GPU lacks shader-f16");
  ort.env.webgpu.powerPreference = "high-performance";
}

export function wav(pieces, sampleRate) {
  const data = pieces.map((piece) => Int16Array.from(piece, (x) => Math.round(32767 * Math.max(-1, Math.min(1, x)))));
  const size = data.reduce((total, part) => total + part.byteLength, 0);
  const words = (...values) => Uint32Array.from(values);
  const format = [words(16), Uint16Array.of(1, 1), words(sampleRate, 2 * sampleRate), Uint16Array.of(2, 16)];
  return new Blob(["RIFF", words(36 + size), "WAVEfmt ", ...format, "data", words(size), ...data], { type: "audio/wav" });
}
