// The words of a Markdown text, block by block. It mirrors voxkiln's `normaliser/markdown.py`, and has its patterns.
import { fullStop, Traced } from "./traced.js";
import MarkdownIt from "../vendor/markdown-it.js";

const PARAGRAPH_END = /\n[^\S\n]*\n\s*/g;
const closed = (text) => text.trim().followedBy(fullStop(text.text.trim()));

export class Markdown {
  constructor({ patterns, deepest, unwantedRules }) {
    const compiled = (name, shape = (source) => source, more = "") => new RegExp(shape(patterns[name][0]), patterns[name][1] + more);
    this.deepest = deepest;
    this.every = (name) => compiled(name, undefined, "g");
    this.first = (name, text) => text.match(compiled(name));
    this.atStart = (name, text) => text.match(compiled(name, (source) => `^(?:${source})`));
    this.whole = (name, text) => text.match(compiled(name, (source) => `^(?:${source})$`));
    this.parser = new MarkdownIt("commonmark", { maxNesting: deepest }).enable("strikethrough").disable(unwantedRules);
  }

  // Headings and list items get a full stop, so that they end like sentences.
  blocks(text) {
    if (!this.first("MARKUP", text.text)) return text.split(PARAGRAPH_END);
    const rows = this.rowsAsSentences(text.replace(this.every("UNSEEN"), "").replace(this.every("BULLET"), "- "));
    const signs = [...rows.text.matchAll(this.every("NOT_MARKUP"))].flatMap(({ 0: run, index }) => [...run].map((_, at) => index + at));
    const source = rows.edited(signs.map((place) => [place, place, "\\"]));
    const tokens = this.parser.parse(source.text, {});
    if (tokens.some((token) => token.level >= this.deepest - 1)) return text.split(PARAGRAPH_END);
    return [...new Walk(this, source).blocks(tokens)].map((block) => block.replace(this.every("STRAY_BOLD"), ""));
  }

  rowsAsSentences(typed) {
    const rows = this.every(this.first("TABLE_RULE", typed.text) ? "ANY_ROW" : "FRAMED_ROW");
    const [text, parts] = [typed.replace(this.every("TABLE_RULE"), ""), []];
    let done = 0;
    for (const { 0: row, index } of text.text.matchAll(rows)) {
      const cells = Traced.joined(text.slice(index, index + row.length).split(this.every("CELL_END")).map((cell) => cell.trim()), ", ");
      const ended = this.first("TICK", cells.text) ? cells.followedBy(".") : closed(cells);
      parts.push(text.slice(done, index).followedBy("\n"), ended.followedBy("\n"));
      done = index + row.length;
    }
    return Traced.joined([...parts, text.slice(done)]);
  }
}

// The parser gives only the lines of a block, so each token is looked for in those lines, after the last one.
class Walk {
  constructor(markdown, source) {
    Object.assign(this, { markdown, source, flat: source.text.replaceAll("\n", " "), lineStarts: [0], cursor: 0, end: 0 });
    for (const line of source.text.split("\n")) this.lineStarts.push(this.lineStarts.at(-1) + line.length + 1);
  }

  *blocks(tokens) {
    let [depth, number] = [0, new Traced()];
    for (const token of tokens) {
      if (token.map) {
        this.cursor = Math.max(this.cursor, Math.min(this.lineStarts[token.map[0]], this.flat.length));
        this.end = this.lineStarts[token.map[1]];
      }
      if (/^(heading|list_item)/.test(token.type)) {
        depth += token.nesting;
        yield closed(number);
        number = this.take(token.info);
      } else if (token.type === "fence") {
        yield closed(number);
        number = new Traced();
        const label = this.take(token.info.trim());
        if (!this.markdown.whole("CODE_LANGUAGE", label.text)) yield label;
        for (const paragraph of token.content.split(PARAGRAPH_END)) {
          yield Traced.joined((paragraph.match(/\S+/g) ?? []).map((word) => this.take(word)), " ");
        }
      } else if (token.type === "inline") {
        const words = Traced.joined(this.words(token.children ?? []));
        yield Traced.joined([number, depth ? closed(words.replace(this.markdown.every("CHECKBOX"), "")) : words], ", ");
        number = new Traced();
      }
    }
  }

  *words(tokens) {
    let [target, isAddress] = ["", true];
    for (const token of tokens) {
      if (token.type === "link_open") {
        isAddress = this.markdown.first("ADDRESS", (target = token.attrGet("href")));
        yield this.inserted(isAddress ? "" : " ");
      } else if (token.type === "link_close" && !isAddress) {
        // As in f[x](y), which is no link.
        yield this.inserted(" (");
        yield this.take(this.markdown.parser.normalizeLinkText(target)).followedBy(")");
      } else if (token.type === "link_close" || token.type === "image") {
        yield* this.words(token.children ?? []);
        const rest = token.markup !== "autolink" && this.markdown.atStart("DESTINATION", this.flat.slice(this.cursor, this.end));
        if (rest) this.cursor += rest[0].length;
      } else if (token.type.endsWith("break")) {
        yield this.inserted(" ");
      } else if (token.type === "html_inline") {
        yield this.tag(this.take(token.content));
      } else if (token.type === "text_special") {
        const typed = this.take(token.markup);
        yield typed.edited([[0, typed.length, token.content]]);
      } else {
        yield this.take(token.content);
      }
    }
  }

  // A name in angle brackets, as in List<String>, is read unless it is HTML's or is used as tags are.
  tag(typed) {
    const [tag, name, attributes] = this.markdown.whole("TAG", typed.text) ?? [];
    if (!tag) return typed;
    if (this.markdown.whole("INLINE_TAGS", name.toLowerCase())) return new Traced();
    const isTag = this.markdown.whole("BLOCK_TAGS", name.toLowerCase()) || attributes || tag.includes("/") || this.flat.includes(`</${name}>`);
    return isTag ? this.inserted(" ") : typed;
  }

  take(content) {
    const found = this.flat.slice(this.cursor, this.end).indexOf(content.replaceAll("\n", " "));
    if (found < 0) return this.inserted(content);
    const start = this.cursor + found;
    return this.source.slice(start, (this.cursor = start + content.length));
  }

  inserted(words) {
    return Traced.standingFor(words, this.source.origin(this.cursor, this.cursor));
  }
}
