// Text in which each character knows where it came from in the text as typed. It mirrors voxkiln's `text/traced.py`.
// A place in `text` is in UTF-16 units, as JavaScript counts. An origin's offsets are in code points, as Python counts.

export class Traced {
  constructor(text = "", origins = []) {
    Object.assign(this, { text, origins, length: text.length });
  }

  static typed(text) {
    const units = (character, start) => Array(character.length).fill({ start, end: start + 1, kind: "" });
    return new Traced(text, [...text].flatMap(units));
  }

  static standingFor(words, origin) {
    return new Traced(words, Array(words.length).fill(origin));
  }

  // Empty parts are left out.
  static joined(parts, gap = "") {
    const kept = [...parts].filter((part) => part.length);
    const spaced = kept.map((part, index) => (gap && index < kept.length - 1 ? part.followedBy(gap) : part));
    return new Traced(spaced.join(""), spaced.flatMap((part) => part.origins));
  }

  toString() {
    return this.text;
  }

  slice(start, end) {
    return new Traced(this.text.slice(start, end), this.origins.slice(start, end));
  }

  // The stretch of the typed text that these characters came from. An inserted character has an empty stretch.
  origin(start, end, kind = "") {
    const { origins } = this;
    if (start < end) return { start: origins[start].start, end: origins[end - 1].end, kind: kind || origins[start].kind };
    const place = origins.length ? Math.min(origins[start - 1]?.end ?? Infinity, origins[start]?.start ?? Infinity) : 0;
    return { start: place, end: place, kind: "" };
  }

  followedBy(words) {
    return this.length ? this.edited([[this.length, this.length, words]]) : this;
  }

  // Each edit is a start, an end, the words to put there, and perhaps their kind. They are in order.
  edited(edits) {
    const parts = [];
    let done = 0;
    for (const [start, end, words, kind] of edits) {
      parts.push(this.slice(done, start), Traced.standingFor(words, this.origin(start, end, kind)));
      done = end;
    }
    return parts.length ? Traced.joined([...parts, this.slice(done)]) : this;
  }

  // `pattern` has the flag g. `words` is a string, which is inserted as it is, or a function of the match.
  replace(pattern, words, kind) {
    const edits = [...this.text.matchAll(pattern)].flatMap((match) => {
      const next = typeof words === "string" ? words : words(match);
      return next === match[0] ? [] : [[match.index, match.index + match[0].length, next, kind]];
    });
    return this.edited(edits);
  }

  // What lies between the matches.
  split(pattern) {
    const matches = [...this.text.matchAll(pattern)];
    const starts = [0, ...matches.map((match) => match.index + match[0].length)];
    return starts.map((start, index) => this.slice(start, matches[index]?.index));
  }

  trim() {
    return this.slice(this.length - this.text.trimStart().length, this.text.trimEnd().length);
  }
}

// The full stop that the text lacks if it ends in a word, or else nothing.
export const fullStop = (text) => (/(?:[\p{L}\p{M}\p{N}]["'”’»)#+%]*|\]\])$/u.test(text) ? "." : "");
