export interface Voice {
  id: string;
  language: string;
}

/** What really runs the decoder. */
export interface Runtime {
  provider: "webgpu" | "wasm";
  /** Of the stored weights, and of the arithmetic. With fp16, some layers still compute in fp32. */
  weights: "fp32" | "fp16";
  arithmetic: "fp32" | "fp16";
  /** WebAssembly's threads. There is one unless the page is cross-origin isolated. */
  threads: number;
  /** Why WebGPU is not used, if it was wanted. */
  fallback: string | null;
  /** How well this provider replayed the bundle's probe. */
  probeSnrDb: number;
}

/** Times are in seconds from the start of the whole speech. */
export interface Word {
  text: string;
  start: number;
  end: number;
  /** Offsets in code points, as in Python: `[...typed].slice(...span).join("")` is `text`. */
  span: [number, number];
  phonemes: { symbol: string; start: number; end: number }[];
}

/** Mono samples, with the words that start in them. */
export type Piece = Float32Array & { words: Word[] };

export interface SpeechOptions {
  /** The default is the first of `voices`. */
  voice?: string;
  /** 0.25 to 4. */
  speed?: number;
}

export interface Speaker {
  readonly name: string;
  readonly standIn: boolean;
  readonly sampleRate: number;
  readonly voices: Voice[];
  /** The bundle's languages that cannot be read here, each with the reason. */
  readonly absent: Record<string, string>;
  readonly licences: { covers: string; terms: string; file: string | null }[];
  /** It changes if the GPU fails later. */
  readonly runtime: Runtime;
  /** What the model would be fed, a sentence at a time, with the seconds of silence before each.
   * A pause that the text did not ask for shrinks as the speed grows. */
  read(text: string, options?: SpeechOptions): { phonemes: string; ids: number[]; pause: number; isAsked: boolean }[];
  /** A sentence at a time. Speak one text at a time. */
  stream(text: string, options?: SpeechOptions): AsyncGenerator<Piece>;
}

export interface LoadOptions {
  /** The default is "webgpu", which falls back by itself. */
  provider?: "webgpu" | "wasm";
  /** `bytes` is given while the model downloads. */
  onProgress?: (message: string, bytes?: { loaded: number; total: number }) => void;
}

/** Open the bundle at this address. The default is the one that holds this module. */
export function load(bundle?: string | URL, options?: LoadOptions): Promise<Speaker>;

/** A 16-bit WAV file. */
export function wav(pieces: Float32Array[], sampleRate: number): Blob;
