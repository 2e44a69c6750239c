// Text to the ids that a model is fed, with eSpeak NG.
import { English } from "./english.js";
import { Homographs } from "./homographs.js";
import { MASK, Normaliser, PHONEMES, replaced } from "./normaliser.js";
import { fullStop } from "./traced.js";
import createEspeak from "../vendor/espeak-ng.js";
import { Timeline } from "../words/timeline.js";

const [SENTENCE_PAUSE, PARAGRAPH_PAUSE, LONGEST_PAUSE, SHORT_SENTENCE] = [0.2, 0.3, 60, 30];
const CLOSERS = `["'”’»)\\]]*`;
const CLAUSE_END = new RegExp(`(?<=[,;:!?।॥։۔؟،؛]${CLOSERS} |[—–] ?)(?! )|(?<=[.…]${CLOSERS} )(?!\\p{Ll})`, "u");
const AS_ASCII = { "।": ".", "॥": ".", "։": ".", "۔": ".", "؟": "?", "،": ",", "؛": ";", "—": ";", "–": ";" };
const AS_IPA = [["[\u0361\u035c\u203f]", ""], ["g", "ɡ"], ["['’]", "ˈ"], [":", "ː"], ["\\s+", " "]];
// eSpeak drops the end of a very long clause or word.
const WITHIN_BUFFERS = /.{1,300}(?: |$)|.{1,60}/gu;

export class Reader {
  // `files` has the content of each of the languages' lexicon files.
  static async open(page, espeakData, files) {
    return new Reader(page, await createEspeak({ getPreloadedPackage: () => espeakData }), files);
  }

  constructor(page, espeak, files) {
    Object.assign(this, { page, espeak, files, worker: new espeak.eSpeakNGWorker(), absent: {}, normalisers: {} });
    this.homographs = page.homographs && new Homographs(page.homographs);
    for (const [code, { absent, example }] of Object.entries(page.languages)) {
      const reads = () => this.read(example.text, code).map(({ phonemes }) => phonemes).join(" ");
      if (absent) this.absent[code] = absent;
      else if (example && reads() !== example.phonemes) {
        this.absent[code] = "The browser's eSpeak reads it differently from the one that the voice knows.";
      }
    }
  }

  use(code) {
    if (this.language !== this.page.languages[code]) this.worker.set_voice(this.page.languages[code].espeak);
    this.language = this.page.languages[code];
    this.normaliser = this.normalisers[code] ??= new Normaliser(this.page, this.language.normaliser);
  }

  // A piece for each run of the model. The pieces of one passage share its timeline.
  read(text, code) {
    this.use(code);
    const [pieces, typed, pause] = [[], [...text], new RegExp(this.page.patterns.pause, "g")];
    let asked = null;
    for (const paragraph of this.normaliser.paragraphs(text)) {
      const lengths = [...paragraph.text.matchAll(pause)].map(([, length]) => length);
      paragraph.split(pause).forEach((passage, index) => {
        const timeline = new Timeline(passage, typed, (words) => this.readAlone(words, code));
        let usual = pieces.length ? PARAGRAPH_PAUSE : 0;
        // A reading from the lexicon may start with a small letter where the word that was typed starts a sentence.
        const { text: words, origins } = passage.trim();
        const startsSentence = (place) => origins[place]?.kind === "lexicon" && !/\p{Ll}/u.test(typed[origins[place].start]);
        for (const phonemes of this.split(this.closed(words), startsSentence).flatMap((part) => this.sentences(part.trim()))) {
          pieces.push({ phonemes, ids: this.ids(phonemes), pause: asked ?? usual, isAsked: asked !== null, timeline });
          [asked, usual] = [null, this.page.family === "vits" ? SENTENCE_PAUSE : 0];
        }
        if (index < lengths.length) asked = seconds(lengths[index], asked);
      });
    }
    if (!pieces.length) throw new Error("There is nothing to speak. Give some words.");
    return asked ? [...pieces, { phonemes: "", ids: [], pause: asked, isAsked: true }] : pieces;
  }

  // Out of its context a word may be refused. Its letters then stand in, which is enough to place it.
  readAlone(words, code) {
    this.use(code);
    try {
      return this.sentences(words).join(" ");
    } catch {
      return words;
    }
  }

  // A voice babbles on a word that nothing ends.
  closed(words) {
    const isShort = words.length <= SHORT_SENTENCE || this.ends(words).some(([start]) => start >= words.length - SHORT_SENTENCE);
    return isShort ? words + fullStop(words) : words;
  }

  // Where each sentence's closing marks start and end.
  ends(words) {
    return [...words.matchAll(new RegExp(this.page.patterns.sentenceEnd, "g"))].map(({ 0: marks, index }) => [index, index + marks.length]);
  }

  split(words, startsSentence = () => true) {
    const cuts = [0, ...this.ends(words).map(([, end]) => end).filter((end) => startsSentence(end))];
    return cuts.map((start, index) => words.slice(start, cuts[index + 1]));
  }

  sentences(words) {
    const own = this.language.scripts.map((script) => `\\p{Script=${script}}`).join("");
    const foreign = new RegExp(`(?:(?![${own}\\p{Script=Common}])\\p{L}\\p{M}*){2,}|(?![${own}])\\p{Script=Han}`, "u");
    const [word] = words.replace(new RegExp(PHONEMES, "gu"), "").match(foreign) ?? [];
    if (word) throw new Error(`This voice cannot read the script of “${word.slice(0, 20)}”.`);
    const pieces = new RegExp(`.{1,${this.page.longest}}$|.{1,${this.page.longest - 1}}[ ,]|.{1,${this.page.longest}}`, "gu");
    return (this.page.family === "kokoro" ? this.kokoroSentences(words) : this.vitsSentences(words))
      .flatMap((phonemes) => this.fitted(phonemes, words).match(pieces) ?? [])
      .map((piece) => piece.trim())
      .filter((piece) => /\p{L}/u.test(piece));
  }

  kokoroSentences(words) {
    const { lexiconFiles, typedRespelling, respelling, espeak } = this.language;
    const english = lexiconFiles.length && new English(this.page.english, {
      files: lexiconFiles.map((name) => this.files[name]),
      isBritish: espeak !== "en-us",
      language: this.normaliser.language,
      homographs: this.homographs,
      espeak: (word) => this.forKokoro(word),
      fromIpa: (ipa) => replaced(ipa, [...typedRespelling, ...respelling]),
    });
    const read = (part) => {
      const text = this.withPauses(part, "—", "... ");
      return english ? english.phonemes(text, new RegExp(this.page.punctuation)) : this.forKokoro(text);
    };
    return this.split(words, (place) => !/\p{Ll}/u.test(words[place] ?? "")).map((sentence) => this.spliced(sentence, read));
  }

  vitsSentences(words) {
    const [read, readings] = [(part) => this.forVits(part), new Set()];
    const accent = { "en-us": "american", en: "british" }[this.language.espeak];
    const marked = accent ? this.split(words).map((sentence) => this.withHomographs(sentence, accent, readings)).join("") : words;
    return this.spliced(marked, read, readings).split("\n");
  }

  // The sentence with inline phonemes where eSpeak would give a homograph another reading. They are added to `used`.
  withHomographs(sentence, accent, used) {
    const masked = sentence.replace(new RegExp(PHONEMES, "gu"), (block) => MASK.repeat(block.length));
    const found = this.homographs.find(masked);
    const said = found.length ? this.forVits(masked.replaceAll(MASK, " ")).split(/[\s.,;:!?]+/) : [];
    return found.reduceRight((text, { start, word, readings, reading }) => {
      if (readings.every((each) => said.includes(each[accent]) === (each[accent] === reading[accent]))) return text;
      used.add(reading[accent]);
      return `${text.slice(0, start)}[[${reading[accent]}]]${text.slice(start + word.length)}`;
    }, sentence);
  }

  withPauses(text, dash, ellipsis) {
    return replaced(text, [[this.page.patterns.dash, dash], [this.page.patterns.ellipsis, ellipsis]]);
  }

  spliced(sentence, read, readings = new Set()) {
    const parts = sentence.split(PHONEMES);
    const own = parts.map((part, index) => (index % 2 ? (readings.has(part) ? part : this.typed(part)) : ""));
    const symbols = parts.map((part, index) => own[index] || between(own[index - 1], part, own[index + 1], read));
    return symbols.join("").replace(/ {2,}/g, " ");
  }

  // Typed phonemes are deliberate, so no similar sound is substituted.
  typed(ipa) {
    const composed = this.page.family === "kokoro" ? [["c\u0327", "ç"]] : [];
    const symbols = replaced(ipa.trim().normalize("NFD"), [...AS_IPA, ...composed, ...this.language.typedRespelling]);
    const absent = [...symbols].find((symbol) => symbol !== " " && (symbol in this.page.nearest || !(symbol in this.page.symbols)));
    if (absent) throw new Error(`This voice lacks the phoneme ${absent} in /${ipa.trim().slice(0, 40)}/.`);
    return symbols;
  }

  // A line for each sentence.
  forVits(typed) {
    const lastA = this.language.espeak.startsWith("en") ? [[this.page.patterns.lastA, "-A"]] : [];
    const clauses = replaced(this.withPauses(typed.replace(/ {2,}/g, " "), "; ", "; "), lastA).split(CLAUSE_END).map((clause) => {
      const glide = (phonemes) => phonemes.map((each) => each ?? "ʲ").join("");
      const ipa = this.words(clause).map(glide).join(" ");
      const tail = [...clause.match(/[^\p{L}\p{M}\p{N}]*$/u)[0]].map((mark) => AS_ASCII[mark] ?? mark).join("");
      const mark = /\.\.\.|…/.test(tail) ? "" : (tail.match(/[!?,:;]/) ?? tail.match(/\./) ?? [""])[0];
      return ipa && ipa + mark + (/[.!?]/.test(mark) ? "\n" : " ");
    });
    return replaced(clauses.join("").trimEnd().normalize("NFD"), this.language.respelling);
  }

  forKokoro(text) {
    const tied = (phoneme) => phoneme?.replace(/(?<=[^ˈˌ])(?=[^\P{L}\u02b0-\u02ff])/gu, "^") ?? "";
    const phrase = (words) => replaced(this.words(words).map((word) => word.map(tied).join("")).join(" "), this.language.respelling);
    const parts = text.replaceAll("«", "“").replaceAll("»", "”").split(new RegExp(this.page.punctuation));
    for (let index = parts.length - 1; index >= 0; index -= 2) {
      const runsOn = this.language.espeak.startsWith("en") && parts[index] && /^ ["“([{]+$/.test(parts[index + 1]);
      parts[index] = between("", parts[index], runsOn ? parts[index + 2] : "", phrase).trimEnd();
    }
    return parts.join("").trim();
  }

  // Each word's phonemes, with null for the glide that eSpeak names and does not write.
  words(text) {
    const translated = (part, ipa) => {
      const { ptr } = this.worker.text_to_phonemes(part, ipa);
      const heap = this.espeak.HEAPU8;
      const line = new TextDecoder().decode(heap.slice(ptr, heap.indexOf(0, ptr))).replace(/\([^)]*\)/g, "");
      const words = line.split(" ").map((word) => word.split("_").filter((each) => !/^[:!|]*$/.test(each)));
      return words.filter((word) => word.length);
    };
    return (text.match(WITHIN_BUFFERS) ?? []).flatMap((part) => {
      const [names, words] = [translated(part, 0), translated(part, 1)];
      if (names.length !== words.length) return words;
      return words.map((word, index) => {
        const rest = [...word];
        const fits = names[index].filter((name) => name !== ";").length === word.length;
        return fits ? names[index].map((name) => (name === ";" ? null : rest.shift())) : word;
      });
    });
  }

  fitted(phonemes, sentence) {
    const { nearest, symbols } = this.page;
    return [...phonemes].map((symbol) => {
      const said = symbol in nearest ? nearest[symbol] : symbol in symbols ? symbol : /\p{L}/u.test(symbol) ? null : "";
      if (said === null) throw new Error(`This voice lacks the sound ${symbol}, in “${sentence.slice(0, 40)}”.`);
      return said;
    }).join("");
  }

  ids(phonemes) {
    const { symbols, family } = this.page;
    const ids = [...phonemes].map((symbol) => symbols[symbol]);
    return family === "kokoro" ? ids : [...[symbols["^"], ...ids].flatMap((id) => [id, symbols._]), symbols.$];
  }
}

// Words stand in for the phonemes on either side, so that "the", "a" and a possessive are read as in a phrase.
function between(before, words, after, read) {
  const left = !before ? "" : /[szʃʒʧʤ]$/.test(before) ? "kiss" : /[ptkfθ]$/.test(before) ? "kik" : "kim";
  const right = !after ? "" : /^[ˈˌ]*[aeiouyæɐɑɒɔəɚɛɜɪʊʌøœᵻAIOQWY]/.test(after) ? " Akik" : " Kik";
  const sounds = (word) => (word ? read(word).replace(/[ˈˌː]|\P{L}/gu, "").length : 0);
  const symbols = read(left + (left && /^[\p{L}\p{N}]/u.test(words) ? " " : "") + words + right);
  const standIn = (word) => (word ? `(?:[ˈˌː]*[^ˈˌː]){${sounds(word)}}[ˈˌː]*` : "");
  return symbols.replace(new RegExp(`^${standIn(left)}`), "").replace(new RegExp(`${standIn(right)}$`), "");
}

function seconds(length, earlier) {
  const [, number, unit] = length.match(/^\s*(\d+\.?\d*|\.\d+)\s*(ms|s|)\s*$/) ?? [];
  const total = earlier + number / (unit === "ms" ? 1000 : 1);
  if (!(total <= LONGEST_PAUSE)) throw new Error(`Write a pause as [pause:0.5s], of up to ${LONGEST_PAUSE} s.`);
  return total;
}
