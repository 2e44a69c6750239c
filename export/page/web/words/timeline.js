// When each word is said. It mirrors `tokens.py` and `timeline.py` in voxkiln's `words/`.
import { STRESS, WordMatcher } from "./matching.js";

// A word has no punctuation at its edges. The marks that are left out of it part two words even with no space.
const WORD = /(?![\s\p{P}])[^\s—―…，。、；：！？「」『』（）《》]*[^\s\p{P}]/gu;
// A link that gives phonemes. The word is its text.
const LINK = /^\[([^[\]]+)\]\(\/.*\/\)$/su;
const MODIFIER = /[\p{Mn}\p{Sk}\p{Lm}]/u;

// The words of one passage, which the model may say in several runs.
export class Timeline {
  // `typed` has the whole text's code points. `readAlone` gives the symbols of a token's normalised words.
  constructor(passage, typed, readAlone) {
    Object.assign(this, { passage, typed, readAlone, nextToken: 0 });
  }

  // Give it the runs in order. `edges` has the second at which each symbol starts, and the one at which the last ends.
  words(symbols, edges) {
    this.tokens ??= tokensOf(this.passage, this.typed);
    this.matcher ??= new WordMatcher(this.tokens.length, (number) => this.readAlone(this.tokens[number].said));
    const timed = new Map();
    this.matcher.owners(symbols).forEach((owner, place) => {
      // A token that is long enough to be cut between two runs is given once, with the first run.
      if (owner === null || owner < this.nextToken) return;
      if (!timed.has(owner)) timed.set(owner, []);
      timed.get(owner).push({ symbol: symbols[place], start: edges[place], end: edges[place + 1] });
    });
    return [...timed].map(([number, own]) => {
      const [{ text, span }, phonemes] = [this.tokens[number], phonemesOf(own)];
      this.nextToken = number + 1;
      return { text, start: phonemes[0].start, end: phonemes.at(-1).end, span, phonemes };
    });
  }
}

export function tokensOf(passage, typed) {
  const spans = [];
  for (const span of spansOf(passage)) {
    const last = spans.at(-1);
    // Words that come from the same typed characters are one word. An inserted word joins its neighbour.
    if (last && (span.start < last.end || span.start === span.end || last.start === last.end)) {
      if (span.start < span.end) Object.assign(last, last.start < last.end ? { end: Math.max(last.end, span.end) } : { start: span.start, end: span.end });
      last.to = span.to;
    } else spans.push(span);
  }
  return spans.filter(({ start, end }) => start < end).map(({ start, end, from, to }) => {
    const whole = typed.slice(start, end).join("");
    // The span of a sign such as the minus in 5 - 3 includes the spaces around it, which are no part of the word.
    const text = whole.match(LINK)?.[1] ?? (whole.trim() || whole);
    const first = start + (LINK.test(whole) ? 1 : whole.indexOf(text));
    return { text, span: [first, first + [...text].length], said: passage.text.slice(from, to) };
  });
}

// Each word, or each date, amount or the like. `from` and `to` are its places in the passage.
function* spansOf(passage) {
  const { origins, text } = passage;
  const isSame = (a, b) => a.kind === b.kind && (!a.kind || (a.start === b.start && a.end === b.end));
  for (let [first, end] = [0, 0]; first < origins.length; first = end) {
    while (end < origins.length && isSame(origins[first], origins[end])) end++;
    for (const { 0: words, index } of text.slice(first, end).matchAll(origins[first].kind ? /\S(?:.*\S)?/gs : WORD)) {
      const [from, to] = [first + index, first + index + words.length];
      yield { ...passage.origin(from, to), from, to };
    }
  }
}

// A stress mark joins the sound after it. A mark of length or quality joins the sound before it.
function phonemesOf(symbols) {
  const phonemes = [];
  for (const { symbol, start, end } of symbols) {
    const last = phonemes.at(-1);
    // Kokoro writes a faint vowel as a modifier letter.
    const modifies = MODIFIER.test(symbol) && !`${STRESS}ᵊ`.includes(symbol);
    if (last && (modifies || STRESS.includes(last.symbol.at(-1)))) Object.assign(last, { symbol: last.symbol + symbol, end });
    else phonemes.push({ symbol, start, end });
  }
  return phonemes;
}
