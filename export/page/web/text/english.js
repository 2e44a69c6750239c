// English in the symbols that Kokoro was trained on. It mirrors voxkiln's `kokoro/english.py` and `english_words.py`.
import { replaced } from "./normaliser.js";

const [PRIMARY, SECONDARY, PAUSES, MOST_PARTS] = ["ˈ", "ˌ", ";:,.!?—…", 8];
const whole = (pattern) => new RegExp(`^(?:${pattern})$`);
const isUpper = (word) => word === word.toUpperCase();
const unquoted = (word) => word.replace(/^'+|'+$/g, "");
const weakened = (symbols) => (symbols.includes(PRIMARY) ? symbols.replaceAll(SECONDARY, "").replaceAll(PRIMARY, SECONDARY) : symbols);

export class English {
  // `files` are misaki's lexicons, the checked one first. `espeak` reads a word that they lack, and `fromIpa` respells one.
  constructor(facts, { files, isBritish, language, homographs, espeak, fromIpa }) {
    Object.assign(this, facts, { files, isBritish, language, homographs, espeak, fromIpa });
    for (const name of ["number", "word", "stressedThat"]) this[`${name}Pattern`] = whole(facts[name]);
  }

  phonemes(typed, punctuation) {
    const text = replaced(typed.normalize("NFC").replace(/\s+/g, " ").trim(), this.preparations);
    const readings = new Map(this.homographs.find(text).map(({ start, reading }) => [start, reading]));
    const items = text.split(punctuation).flatMap((part, index) => (index % 2 ? [[part, false]] : (part.match(/ |[^ ]+/g) ?? []).map((item) => [item, item !== " "])));
    // A word's form depends on the sound after it, so the text is read from its end.
    let [said, end, nextSound] = ["", text.length, ""];
    for (const [item, isWord] of items.reverse()) {
      const symbols = isWord ? this.item(item, { text, start: end - item.length, end, nextSound, readings }) : item;
      const [first] = symbols.match(new RegExp(`[${PAUSES}]|(?![ˈˌ])\\p{L}`, "u")) ?? [];
      if (first) nextSound = PAUSES.includes(first) ? "" : first;
      [said, end] = [symbols + said, end - item.length];
    }
    return said.replace(/ {2,}/g, " ").trim().replaceAll("ɾ", "T").replaceAll("ʔ", "t");
  }

  item(item, place) {
    if (this.wordPattern.test(item)) return this.readWord(item, place) || this.espeak(item);
    if (this.numberPattern.test(item)) return this.language.number(item).split(/[- ]/).map((word) => this.known(word) || this.espeak(word)).join(" ");
    const parts = item.split("-");
    const isPlain = (part) => !part || this.wordPattern.test(part) || this.numberPattern.test(part);
    return parts.length > MOST_PARTS || !parts.every(isPlain) ? this.espeak(item) : this.known(item) || this.compound(parts, place);
  }

  compound(parts, place) {
    if (parts.every((part) => /^\D?$/.test(part))) return parts.some(Boolean) ? this.spelt(parts.join("")) : "";
    let start = place.start;
    const said = parts.flatMap((part) => {
      const end = start + part.length;
      const inner = { ...place, start, end, nextSound: end === place.end ? place.nextSound : "t" };
      start = end + 1;
      return part ? [part === "A" ? this.spelt(part) : this.item(part, inner)] : [];
    });
    if (parts.some((part) => this.numberPattern.test(part))) return said.join(" ");
    // Where most parts are stressed, the lighter half give way.
    if (2 * said.filter((symbols) => symbols.includes(PRIMARY)).length > said.length + 1) {
      const weights = said.map((symbols) => 1000 * symbols.includes(PRIMARY) + symbols.length + (symbols.match(/[AIOQWYʤʧ]/g) ?? []).length);
      for (const index of [...said.keys()].sort((a, b) => weights[a] - weights[b]).slice(0, said.length >> 1)) said[index] = weakened(said[index]);
    }
    return said.join("");
  }

  readWord(word, { text, start, end, nextSound, readings }) {
    const place = { before: text.slice(Math.max(0, start - 80), start), after: text.slice(end, end + 80), nextSound };
    const [lower, weak, reading] = [word.toLowerCase(), this.functionWord(word, place), readings.get(start + word.startsWith("'"))];
    if (weak) return weak;
    if (reading && this.homographs.readings.has(unquoted(lower))) return this.homograph(unquoted(lower), reading);
    if (word.length === 1) return this.spelt(word);
    const tags = this.tags(word, place);
    const symbols = this.known(word, tags) || this.known(unquoted(word), tags);
    if (!isUpper(word)) return symbols && word !== lower ? this.stressed(symbols, SECONDARY) : symbols;
    const asWord = symbols || ((word.length > 2 || this.neverSpelt.includes(word)) && this.known(lower, tags));
    return asWord ? this.stressed(asWord, PRIMARY) : /^[A-Z]{1,4}$/.test(word) && this.spelt(word);
  }

  functionWord(word, { before, after, nextSound }) {
    const [lower, beforeVowel] = [word.toLowerCase(), nextSound && this.vowels.includes(nextSound)];
    const mayBeArticle = new RegExp(this.articleA).test(`${before}\0${after}`);
    if (word === "I") return `${SECONDARY}I`;
    if (nextSound && (word === "a" || (word === "A" && mayBeArticle))) return "ɐ";
    if (lower === "an") return "ɐn";
    if (word === "am" && nextSound) return "ɐm";
    if (lower === "the") return beforeVowel ? "ði" : "ðə";
    if (lower === "to" && nextSound) return beforeVowel ? "tʊ" : "tə";
    return lower === "in" && (nextSound ? "ɪn" : `${PRIMARY}ɪn`);
  }

  tags(word, { before, after, nextSound }) {
    const [ending, lower] = [nextSound ? [] : ["None"], word.toLowerCase()];
    if (isUpper(word)) {
      const isShouted = /[A-Z]{2},? $/.test(before) || /^,? [A-Z]{2}/.test(after);
      return isShouted && !["US", "IT", "AM"].includes(word) ? ending : ["NOUN"];
    }
    if (lower === "that") return !nextSound || this.stressedThatPattern.test((before.match(/([A-Za-z]+) $/)?.[1] ?? "").toLowerCase()) ? ["DT"] : [];
    if (![lower, lower.replace(/s$/, "")].some((stem) => typeof this.entry(stem) === "object")) return ["VERB"];
    const odds = this.homographs.verbOdds(before, word, after);
    return odds > 0 ? [...ending, "VERB"] : odds < this.surelyNoVerb ? [...ending, "NOUN", "ADJ"] : ending;
  }

  homograph(word, { misaki, american, british }) {
    const found = this.entry(word);
    return (typeof found === "object" ? found[misaki] : misaki === "DEFAULT" && found) || this.fromIpa(this.isBritish ? british : american);
  }

  entry(word) {
    return this.files.find((file) => Object.hasOwn(file, word))?.[word];
  }

  known(word, tags = []) {
    const listed = this.listed(word, tags);
    if (listed) return listed;
    for (const [ending, pattern, replacement] of this.stems) {
      const stem = word.replace(new RegExp(pattern), replacement);
      const symbols = stem !== word && this.listed(stem, tags);
      if (symbols && this.inflected(symbols, ending)) return this.inflected(symbols, ending);
    }
    return null;
  }

  listed(word, tags) {
    const hasOtherCase = /[a-z]/.test(word.slice(1)) && !/[A-Z]/.test(word.slice(1));
    const other = word === word.toLowerCase() ? word[0]?.toUpperCase() + word.slice(1) : word.toLowerCase();
    const found = this.entry(word) ?? (hasOtherCase ? this.entry(other) : undefined);
    if (typeof found !== "object") return found;
    return found[tags.find((tag) => tag in found) ?? "DEFAULT"] ?? (this.neverSpelt.includes(word) ? found.DEFAULT : this.spelt(word));
  }

  inflected(stem, ending) {
    const [vowel, last] = [this.isBritish ? "ɪ" : "ᵻ", stem.at(-1)];
    const flapped = this.isBritish ? stem : stem.replace(/(?<=[AIOWYiuæɑəɛɪɹʊʌ])t$/, "ɾ");
    if (ending === "s") return stem + ("ptkfθ".includes(last) ? "s" : "szʃʒʧʤ".includes(last) ? `${vowel}z` : "z");
    if (ending === "ed") return "td".includes(last) ? `${flapped}${vowel}d` : stem + ("pkfθʃsʧ".includes(last) ? "t" : "d");
    return this.isBritish && "əː".includes(last) ? null : `${flapped}ɪŋ`;
  }

  spelt(letters) {
    const names = (letters.toUpperCase().match(/[A-Z]/g) ?? []).map((letter) => this.entry(letter)).join("");
    return names.replaceAll(PRIMARY, SECONDARY).replace(/ˌ(?=[^ˌ]*$)/, PRIMARY);
  }

  stressed(symbols, mark) {
    if (symbols.includes(PRIMARY)) return symbols;
    return symbols.includes(SECONDARY) ? symbols.replaceAll(SECONDARY, mark) : symbols.replace(new RegExp(`(?=[${this.vowels}])`), mark);
  }
}
