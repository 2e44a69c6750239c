// Text to the ids that a model is fed, with eSpeak NG.
import { Normaliser, PHONEMES } from "./normaliser.js";
import createEspeak from "./vendor/espeak-ng.js";

const [SENTENCE_PAUSE, PARAGRAPH_PAUSE, LONGEST_PAUSE, SHORT_SENTENCE] = [0.2, 0.3, 60, 30];
const CLOSERS = `["'”’»)\\]]*`;
const SENTENCE_END = new RegExp(`(?<=[.!?…।॥։۔؟]${CLOSERS} )(?!\\p{Ll})`, "u");
const CLAUSE_END = new RegExp(`(?<=[,;:!?।॥։۔؟،؛]${CLOSERS} |[—–] ?)(?! )|(?<=[.…]${CLOSERS} )(?!\\p{Ll})`, "u");
const AS_ASCII = { "।": ".", "॥": ".", "։": ".", "۔": ".", "؟": "?", "،": ",", "؛": ";", "—": ";", "–": ";" };
// eSpeak drops the end of a very long clause or word.
const WITHIN_BUFFERS = /.{1,300}(?: |$)|.{1,60}/gu;

const respelt = (text, rules) => rules.reduce((done, [old, next]) => done.replace(new RegExp(old, "g"), next), text);

export class Reader {
  static async open(page) {
    return new Reader(page, await createEspeak());
  }

  constructor(page, espeak) {
    Object.assign(this, { page, espeak, worker: new espeak.eSpeakNGWorker(), absent: {}, normalisers: {} });
    for (const [code, { absent, example }] of Object.entries(page.languages)) {
      const reads = () => this.read(example.text, code).map(({ phonemes }) => phonemes).join(" ");
      if (absent) this.absent[code] = absent;
      else if (example && reads() !== example.phonemes) {
        this.absent[code] = "The browser's eSpeak reads it differently from the one that the voice knows.";
      }
    }
  }

  read(text, code) {
    this.language = this.page.languages[code];
    this.worker.set_voice(this.language.espeak);
    const normaliser = (this.normalisers[code] ??= new Normaliser(this.page, this.language));
    const pieces = [];
    let asked = null;
    for (const paragraph of text.split(/\n\s*\n/)) {
      paragraph.split(new RegExp(this.page.patterns.pause)).forEach((part, index) => {
        if (index % 2) return void (asked = seconds(part, asked));
        let usual = pieces.length ? PARAGRAPH_PAUSE : 0;
        for (const phonemes of this.sentences(closed(normaliser.words(part)))) {
          pieces.push({ phonemes, ids: this.ids(phonemes), pause: asked ?? usual });
          [asked, usual] = [null, this.page.family === "vits" ? SENTENCE_PAUSE : 0];
        }
      });
    }
    if (!pieces.length) throw new Error("There is nothing to speak. Give some words.");
    return asked ? [...pieces, { phonemes: "", ids: [], pause: asked }] : pieces;
  }

  sentences(words) {
    const own = this.language.scripts.map((script) => `\\p{Script=${script}}`).join("");
    const foreign = new RegExp(`(?:(?![${own}\\p{Script=Common}])\\p{L}\\p{M}*){2,}|(?![${own}])\\p{Script=Han}`, "u");
    const [word] = words.replace(new RegExp(PHONEMES, "gu"), "").match(foreign) ?? [];
    if (word) throw new Error(`This voice cannot read the script of “${word.slice(0, 20)}”.`);
    const read = (part) => (this.page.family === "kokoro" ? this.forKokoro(part) : this.forVits(part));
    const pieces = new RegExp(`.{1,${this.page.longest}}$|.{1,${this.page.longest - 1}}[ ,]|.{1,${this.page.longest}}`, "gu");
    return words
      .split(SENTENCE_END)
      .flatMap((sentence) => this.fitted(this.spliced(sentence, read), sentence).match(pieces) ?? [])
      .map((piece) => piece.trim())
      .filter((piece) => /\p{L}/u.test(piece));
  }

  spliced(sentence, read) {
    const parts = sentence.split(PHONEMES);
    const typed = (ipa) => respelt(ipa.trim().normalize("NFD"), [["g", "ɡ"], ["'", "ˈ"], [":", "ː"], ...this.language.typedRespelling]);
    const own = parts.map((part, index) => (index % 2 ? typed(part) : ""));
    return parts.map((part, index) => own[index] || between(own[index - 1], part, own[index + 1], read)).join("");
  }

  forVits(text) {
    const clauses = text.split(CLAUSE_END).map((clause) => {
      const glide = (phonemes) => phonemes.map((each) => each ?? "ʲ").join("");
      const ipa = this.words(clause).map(glide).join(" ");
      const tail = [...clause.match(/[^\p{L}\p{M}\p{N}]*$/u)[0]].map((mark) => AS_ASCII[mark] ?? mark).join("");
      const mark = /\.\.\.|…/.test(tail) ? "" : (tail.match(/[!?,:;]/) ?? tail.match(/\./) ?? [""])[0];
      return ipa && ipa + mark;
    });
    return respelt(clauses.filter(Boolean).join(" ").normalize("NFD"), this.language.respelling);
  }

  forKokoro(text) {
    const tied = (phoneme) => phoneme?.replace(/(?<=[^ˈˌ])(?=[^\P{L}\u02b0-\u02ff])/gu, "^") ?? "";
    const phrase = (words) => respelt(this.words(words).map((word) => word.map(tied).join("")).join(" "), this.language.respelling);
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

// A voice babbles on a word that nothing ends.
function closed(words) {
  const isShort = words.split(SENTENCE_END).at(-1).length <= SHORT_SENTENCE;
  return isShort && /(?:[\p{L}\p{M}\p{N}]["'”’»)]*|\]\])$/u.test(words) ? `${words}.` : words;
}

function seconds(length, earlier) {
  const [, number, unit] = length.match(/^\s*(\d+\.?\d*|\.\d+)\s*(ms|s|)\s*$/) ?? [];
  const total = earlier + number / (unit === "ms" ? 1000 : 1);
  if (!(total <= LONGEST_PAUSE)) throw new Error(`Write a pause as [pause:0.5s], of up to ${LONGEST_PAUSE} s.`);
  return total;
}
