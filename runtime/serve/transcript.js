// Shows a text as it was typed, and marks the word that is being said. A bundle's page has a copy of this file.

// A word stays marked for this long after its end, so that the mark does not blink at each space.
const BRIDGED_SECONDS = 0.1;

export class Transcript {
  // `clock` gives the second of the speech that is being heard, or null while nothing plays.
  constructor(element, clock) {
    Object.assign(this, { element, clock });
    this.reset("");
  }

  // It stays empty until it is given words, so a model without durations shows nothing.
  reset(text) {
    // Spans count code points, and JavaScript's own offsets count UTF-16 units.
    Object.assign(this, { characters: [...text], words: [], marked: undefined });
    this.element.replaceChildren();
  }

  add(words) {
    if (words.length && !this.words.length) this.element.textContent = this.characters.join("");
    this.words.push(...words);
  }

  // Call it when the speech starts to play. It goes on until the clock stops.
  follow() {
    cancelAnimationFrame(this.frame);
    const now = this.clock();
    const word = now === null ? undefined : this.words.findLast(({ start }) => start <= now);
    this.mark(now < word?.end + BRIDGED_SECONDS ? word : undefined);
    if (now !== null) this.frame = requestAnimationFrame(() => this.follow());
  }

  mark(word) {
    if (word === this.marked) return;
    this.marked = word;
    const part = (start, end) => this.characters.slice(start, end).join("");
    if (!word) return this.element.replaceChildren(part());
    const mark = Object.assign(document.createElement("mark"), { textContent: part(...word.span) });
    this.element.replaceChildren(part(0, word.span[0]), mark, part(word.span[1]));
    // Only the transcript scrolls, so that the page's buttons stay where they are.
    const [inner, outer] = [mark, this.element].map((each) => each.getBoundingClientRect());
    if (inner.top < outer.top || inner.bottom > outer.bottom) this.element.scrollTop += inner.top - outer.top;
  }
}
