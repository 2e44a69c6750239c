// Text as people type it, to words. The patterns and the words in page.json are those of voxkiln's Python normaliser.
import { Language } from "./language.js";
import { Markdown } from "./markdown.js";
import { Traced } from "./traced.js";
import * as verbalisers from "./verbalisers.js";

export const PHONEMES = /\[\[([^[\]]*\p{L}[^[\]]*)\]\](?!\()/u;
// It stands in for each character of inline phonemes or a pause, which no rule may change.
export const MASK = "\ufffc";
const AFTER_A_SENTENCE = /[.!?]["”’)]? ["“‘(]?$/;

export const replaced = (text, rules) => rules.reduce((done, [old, next]) => done.replace(new RegExp(old, "g"), next), text);
const singleSpaced = (text) => text.trim().replace(/\s+/g, " ");
const isWordlike = (character) => /[\p{L}\p{M}\p{N}]/u.test(character ?? "");

// Unicode lays out each script's ten digits in order.
function asAsciiDigit(digit) {
  let zero = digit.codePointAt(0);
  while (/\p{Nd}/u.test(String.fromCodePoint(zero - 1))) zero--;
  return String((digit.codePointAt(0) - zero) % 10);
}

export class Normaliser {
  constructor({ patterns, lexicon }, data) {
    Object.assign(this, { patterns, language: new Language(data), token: new RegExp(patterns.token, "giu") });
    this.rules = data.rules.map((rule) => ({ ...rule, pattern: new RegExp(rule.pattern, "gu") }));
    this.markdown = new Markdown(patterns.markdown);
    // In German, a line that starts "3. Mai" starts with an ordinal, and is not an item of a list.
    this.falseListItem = data.falseListItem && new RegExp(`(?<=^ ?\\d+)(?=${data.falseListItem})`, "gmu");
    this.marks = new RegExp(`${PHONEMES.source}|${patterns.pause}`, "gu");
    const keys = lexicon.map(([word, , isCased]) => this.tokens(word).map(({ typed }) => (isCased ? typed : typed.toLowerCase())));
    this.lexicon = new Map(keys.map((key, index) => [key.join(" "), lexicon[index][1]]));
    this.longest = keys.reduce((most, key) => Math.max(most, key.length), 0);
  }

  // The words of each paragraph, which know their places in the text as typed.
  paragraphs(typed) {
    const linked = Traced.typed(typed).replace(new RegExp(this.patterns.link, "g"), (link) => `[[${link[1]}]]`, "phonemes");
    const text = this.falseListItem ? this.tidied(linked).replace(this.falseListItem, "\\") : this.tidied(linked);
    return this.markdown.blocks(text).map((block) => this.words(singleSpaced(block))).filter((words) => words.length);
  }

  tidied(typed) {
    const { replacements, dividedWord, suspended, styled } = this.patterns;
    const joint = ({ 0: division, 1: half, index, input }) =>
      new RegExp(`^${suspended}`).test(input.substr(index + division.length, 8)) ? division : half ? `${half}-` : "";
    return replaced(typed, replacements)
      .replace(new RegExp(dividedWord, "g"), joint)
      .replace(new RegExp(styled, "gu"), ([letter]) => letter.normalize("NFKC"))
      .replace(/(?![0-9])\p{Nd}/gu, ([digit]) => asAsciiDigit(digit))
      .replace(/\S+/g, ([word]) => word.normalize("NFC"));
  }

  words(paragraph) {
    const masked = ({ text }) => text.replace(this.marks, (mark) => MASK.repeat(mark.length));
    let words = paragraph.edited(this.bracketEdits(paragraph.text));
    words = words.edited(this.lexiconEdits(masked(words)));
    return singleSpaced(words.edited(this.classified(masked(words))));
  }

  // They leave double brackets only around phonemes.
  *bracketEdits(text) {
    for (const { 0: whole, 1: inside, index: start, indices } of text.matchAll(new RegExp(this.patterns.doubleBrackets, "gd"))) {
      const [end, phonemes] = [start + whole.length, inside?.match(new RegExp(this.patterns.truePhonemes, "s"))];
      if (inside === undefined) yield [start, end, "["];
      else if (phonemes) yield [start, end, `[[${phonemes[1] ?? inside}]]`, "phonemes"];
      else yield* [[start, indices[1][0], " "], [indices[1][0] + inside.trimEnd().length, end, ""]];
    }
  }

  tokens(text) {
    return [...text.matchAll(this.token)].map(({ 0: token, index }) => ({
      typed: token.replaceAll("’", "'"),
      start: index,
      end: index + token.length,
    }));
  }

  *lexiconEdits(text) {
    const tokens = this.longest ? this.tokens(text) : [];
    for (let first = 0; first < tokens.length; first++) {
      for (let count = Math.min(this.longest, tokens.length - first); count; count--) {
        const key = tokens.slice(first, first + count).map(({ typed }) => typed).join(" ");
        const reading = this.lexicon.get(key) ?? this.lexicon.get(key.toLowerCase());
        if (reading === undefined) continue;
        yield [tokens[first].start, tokens[(first += count - 1)].end, reading, "lexicon"];
        break;
      }
    }
  }

  // The edits for one paragraph, with the spaces that keep their words apart from their neighbours.
  *classified(text) {
    let [done, last] = [0, ""];
    for (let [start, end, words, kind] of this.spans(text)) {
      last = start > done ? text[start - 1] : last;
      // Without a pause, "In 2020 $5" would be heard as one number.
      if (["money", "measure"].includes(kind) && start > done && /^\d $/.test(text.slice(Math.max(0, start - 2), start))) yield [start - 1, start - 1, ","];
      if (AFTER_A_SENTENCE.test(text.slice(Math.max(done, start - 4), start)) || (!start && /^\p{Lu}/u.test(text))) {
        words = words.slice(0, 1).toUpperCase() + words.slice(1);
      }
      const before = isWordlike(words[0]) && (isWordlike(last) || /[)\]]/.test(last)) ? " " : "";
      const after = words && (isWordlike(text[end]) || /[([]/.test(text[end] ?? "")) ? " " : "";
      yield [start, end, (words = before + words + after), kind];
      [done, last] = [end, words.at(-1) ?? last];
    }
  }

  // Of the matches that start first, the longest wins.
  *spans(text) {
    const upcoming = new Map();
    const advance = (rule, position) => {
      rule.pattern.lastIndex = position;
      const match = rule.pattern.exec(text);
      if (match) upcoming.set(rule, match);
      else upcoming.delete(rule);
    };
    this.rules.forEach((rule) => advance(rule, 0));
    while (upcoming.size) {
      const [rule, match] = [...upcoming].reduce((a, b) => ((b[1].index - a[1].index || a[1][0].length - b[1][0].length) < 0 ? b : a));
      const fields = Object.fromEntries(Object.entries(match.groups ?? {}).filter(([, value]) => value));
      const words = rule.words ?? verbalisers[rule.say](fields, this.language, (form) => this.language.agreed(form, match));
      const end = match.index + match[0].length;
      if (words === null) {
        advance(rule, match.index + 1);
        continue;
      }
      yield [match.index, end, words, rule.kind];
      for (const [overtaken, { index }] of [...upcoming]) if (index < end) advance(overtaken, end);
    }
  }
}
