// Applies the lexicon and the rules in page.json, which are those of voxkiln's Python normaliser.

export const PHONEMES = /\[\[([^[\]]*\p{L}[^[\]]*)\]\](?!\()/u;
const LINK = /\[[^[\]\n]+\]\(\/([^/()[\]\n]*[\u0250-\u02ff\u1d00-\u1dbfæðŋθ][^/()[\]\n]*)\/\)/g;
const FIELD = /\{(\d+)(?:\|([a-z_]+)(?:\|(\d+))?)?\}/g;
const MOST_PASSES = 6;

const outsidePhonemes = (text, change) =>
  text.split(PHONEMES).map((part, index) => (index % 2 ? `[[${part}]]` : change(part))).join("");

export class Normaliser {
  constructor(page, { rules, tables }) {
    Object.assign(this, { tables, numbers: page.numbers, token: new RegExp(page.patterns.token, "giu") });
    this.bracketed = new RegExp(page.patterns.bracketed, "g");
    this.rules = rules.map(([pattern, words]) => [new RegExp(pattern, "g"), words]);
    const keys = page.lexicon.map(([word]) => this.tokens(word).map(({ key }) => key));
    this.lexicon = new Map(keys.map((key, index) => [key.join(" "), page.lexicon[index][1]]));
    this.longest = keys.reduce((most, key) => Math.max(most, key.length), 0);
  }

  // One paragraph.
  words(typed) {
    const tidy = (text) => text.replace(/\s+/g, " ").trim();
    let text = tidy(typed.replace(/[\xad\u200b\u2060\ufeff]/g, "").normalize("NFC").replace(this.bracketed, " $1").replace(LINK, "[[$1]]"));
    text = outsidePhonemes(text, (part) => this.respelt(part));
    for (let pass = 0, before; pass < MOST_PASSES && text !== before; pass++) {
      before = text;
      text = tidy(outsidePhonemes(text, (part) => this.rules.reduce((done, rule) => this.applied(done, ...rule), part)));
    }
    return text;
  }

  tokens(text) {
    return [...text.matchAll(this.token)].map(({ 0: token, index }) => ({
      key: token.toLowerCase().replaceAll("’", "'"),
      start: index,
      end: index + token.length,
    }));
  }

  respelt(text) {
    const tokens = this.longest ? this.tokens(text) : [];
    let [result, done] = ["", 0];
    for (let first = 0; first < tokens.length; first++) {
      for (let count = Math.min(this.longest, tokens.length - first); count; count--) {
        const reading = this.lexicon.get(tokens.slice(first, first + count).map(({ key }) => key).join(" "));
        if (reading === undefined) continue;
        result += text.slice(done, tokens[first].start) + reading;
        done = tokens[(first += count - 1)].end;
        break;
      }
    }
    return result + text.slice(done);
  }

  applied(text, pattern, words) {
    return text.replace(pattern, (...groups) =>
      words.replace(FIELD, (_, group, how, count) => {
        const value = groups[group] ?? "";
        if (!value || !how) return value;
        if (how === "signs") return [...value].map((sign) => this.tables.sign[sign] ?? sign).join("");
        if (how === "digits") return [...value].map((digit) => this.numbers.cardinal[digit]).join(" ");
        if (how in this.numbers) return (/^\d+$/.test(value) && this.numbers[how][Number(value)]) || value;
        return this.tables[how][value].split("|").at(count && Number(groups[count] ?? 1) === 1 ? 0 : -1);
      }),
    );
  }
}
