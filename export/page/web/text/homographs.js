// Which reading an English homograph has in its sentence. It mirrors voxkiln's `text/homographs/`.

const isBoundary = (token) => [".", "!", "?", "。"].includes(token);
const folded = (token) => (/^[0-9]/.test(token) ? "0" : token.toLowerCase().replaceAll("’", "'"));
const untilBoundary = (tokens) => (tokens.some(isBoundary) ? tokens.slice(0, tokens.findIndex(isBoundary)) : tokens);

export class Homographs {
  constructor({ token, classes, endings, pastWords, reach, readings, weights }) {
    Object.assign(this, { token: new RegExp(token, "gu"), endings, pastWords, reach, weights });
    [this.classes, this.readings] = [classes, readings].map((table) => new Map(Object.entries(table)));
  }

  // The start, the word and the reading of each homograph.
  find(text) {
    const found = [...text.matchAll(this.token)];
    const tokens = found.map(([token]) => token);
    return found.flatMap(({ 0: word, index: start }, index) => {
      const readings = this.readings.get(word.toLowerCase());
      if (!readings) return [];
      const [grammar, subject] = this.features(tokens, index);
      const scores = readings.map((each) => this.score(each.name, [...grammar, ...subject]) + this.score(each.part_of_speech, grammar));
      return [{ start, word, readings, reading: readings[scores.indexOf(Math.max(...scores))] }];
    });
  }

  verbOdds(before, word, after) {
    const [left, right] = [before, after].map((text) => text.match(this.token) ?? []);
    return this.score("verb", this.features([...left, word, ...right], left.length)[0]);
  }

  score(owner, features) {
    return features.reduce((sum, feature) => sum + (this.weights[owner]?.[feature] ?? 0), 0);
  }

  features(tokens, index) {
    const before = untilBoundary(tokens.slice(Math.max(0, index - this.reach), index).reverse());
    const after = untilBoundary(tokens.slice(index + 1, index + 1 + this.reach));
    const near = [["-2", before[1]], ["-1", before[0]], ["+1", after[0]], ["+2", after[1]]];
    const words = Object.fromEntries(near.map(([place, token]) => [place, token ? folded(token) : "."]));
    // A capital on the first word of a sentence says nothing of that word's class.
    const kindAt = ([place, token]) => [place, !token ? "." : this.kind(before.length === -place ? folded(token) : token)];
    const kinds = Object.fromEntries(near.map(kindAt));
    const letterCase = tokens[index] === tokens[index].toLowerCase() ? "lower" : before.length ? "capital" : "first";
    const others = [...new Set([...before, ...after].map(folded))].filter((word) => word.length > 2);
    const grammar = [
      `case=${letterCase}`,
      ...near.flatMap(([place]) => [`word${place}=${words[place]}`, `class${place}=${kinds[place]}`]),
      ...[["-2", "-1"], ["-1", "+1"], ["+1", "+2"]].map(([a, b]) => `class${a}${b}=${kinds[a]} ${kinds[b]}`),
      `words-2-1=${words["-2"]} ${words["-1"]}`,
      `case+1=${letterCase} ${kinds["+1"]}`,
      `ending-1=${words["-1"].slice(-3)}`,
      `ending+1=${words["+1"].slice(-3)}`,
    ];
    const isPast = others.some((word) => this.pastWords.includes(word) || word.endsWith("ed"));
    return [grammar, ["always", `past=${isPast}`, ...others.filter((word) => !this.classes.has(word)).map((word) => `near=${word}`)]];
  }

  kind(token) {
    const word = folded(token);
    if (this.classes.has(word) || !/^[a-zß-ɏ]/.test(word)) return word === "0" ? "number" : (this.classes.get(word) ?? word);
    if (token[0] !== word[0]) return "name";
    const ending = this.endings.find((each) => word.endsWith(each) && word.length > each.length + 2);
    return ending ? `-${ending}` : "word";
  }
}
