// Which word each of a sentence's symbols belongs to. It mirrors voxkiln's `words/matching.py`, which has the reasons.

export const STRESS = "ˈˌ";
const [LOOK_AHEAD, ENDING_INSIDE_A_WORD] = [2, 2];
export const isSound = (symbol) => !/[\p{P}\p{Z}\p{C}]/u.test(symbol);

export class WordMatcher {
  // `read` gives the symbols of one of the passage's `count` words, by its number. It is called only as needed.
  constructor(count, read) {
    // `expected` has the symbols that no sentence has used yet, each with the number of its word.
    Object.assign(this, { count, read, next: 0, expected: [] });
  }

  // The number of each symbol's word, or null between words.
  owners(symbols) {
    const actual = compared(symbols);
    while (this.expected.length < LOOK_AHEAD * actual.length + 20 && this.next < this.count) {
      const owner = this.next++;
      this.expected.push(...compared([...this.read(owner)]).map(({ symbol }) => ({ symbol, owner })));
    }
    const [pairs, used] = aligned(...[actual, this.expected].map((list) => list.map(({ symbol }) => symbol)));
    const owners = symbols.map(() => null);
    for (const [own, other] of pairs) if (actual[own].symbol !== " ") owners[actual[own].place] = this.expected[other].owner;
    this.expected.splice(0, used);
    return filled(symbols, owners);
  }
}

// The sounds without their stress, with one space after each run of them.
function compared(symbols) {
  const kept = [];
  [...symbols, " "].forEach((symbol, place) => {
    if (STRESS.includes(symbol)) return;
    if (isSound(symbol)) kept.push({ symbol, place });
    else if (kept.length && kept.at(-1).symbol !== " ") kept.push({ symbol: " ", place });
  });
  return kept;
}

// Align all of `actual` with the start of `expected`, by edit distance. Returns the pairs, and how much was used.
function aligned(actual, expected) {
  const change = (own, other) => (actual[own] !== expected[other]) + 2 * ((actual[own] === " ") !== (expected[other] === " "));
  const costs = [Int32Array.from({ length: expected.length + 1 }, (_, column) => column)];
  for (let own = 0; own < actual.length; own++) {
    const [above, line] = [costs[own], new Int32Array(expected.length + 1).fill(own + 1)];
    for (let other = 0; other < expected.length; other++) {
      line[other + 1] = Math.min(above[other] + change(own, other), above[other + 1] + 1, line[other] + 1);
    }
    costs.push(line);
  }
  const endings = costs.at(-1).map((cost, column) => cost + ENDING_INSIDE_A_WORD * (column && expected[column - 1] !== " "));
  const [pairs, used] = [[], endings.indexOf(Math.min(...endings))];
  for (let [row, column] = [actual.length, used]; row && column; ) {
    if (costs[row][column] === costs[row - 1][column - 1] + change(row - 1, column - 1)) pairs.push([--row, --column]);
    else if (costs[row][column] === costs[row - 1][column] + 1) row--;
    else column--;
  }
  return [pairs, used];
}

// Give each sound that was not paired to a neighbour's word: within its run of sounds, if that has one.
function filled(symbols, owners) {
  const firstOwner = (start, end) => owners.slice(start, end).find((owner) => owner !== null);
  let last = firstOwner() ?? null;
  for (const { 0: run, index: start } of symbols.map((symbol) => (isSound(symbol) ? "x" : " ")).join("").matchAll(/x+/g)) {
    const end = start + run.length;
    last = firstOwner(start, end) ?? last;
    for (let place = start; place < end; place++) last = owners[place] ??= last;
    // A stress mark belongs to the sound after it.
    for (let place = end - 2; place >= start; place--) if (STRESS.includes(symbols[place])) owners[place] = owners[place + 1];
  }
  return owners;
}
