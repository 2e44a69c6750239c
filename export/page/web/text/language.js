// Numbers and nouns in one language, from the data in page.json. It mirrors voxkiln's `normaliser/language.py`.

const LONGEST_NUMBER = 15;

// A part in square brackets is left out if one of its fields is empty.
export const filled = (template, fields) =>
  template
    .replace(/\[([^\]]*)\]/g, (_, part) => ([...part.matchAll(/\{(\w+)\}/g)].every(([, name]) => fields[name]) ? part : ""))
    .replace(/\{(\w+)\}/g, (_, name) => fields[name]);

export const singular = (forms) => forms.one ?? forms.other;

export class Language {
  constructor(data) {
    Object.assign(this, data);
    const sticky = (pattern) => new RegExp(pattern, "uy");
    this.agreement = data.agreement.map((each) => ({ ...each, before: sticky(each.before), after: sticky(each.after) }));
  }

  spell(number, form = "cardinal") {
    const words = (name) => this.byRules(Number(number), `spellout-${name}`)?.replace(/[\xad,]/g, "").trim();
    return words(this.ruleSets[form] ?? form) || words("numbering") || String(number);
  }

  // CLDR's rule-based number format. It gives undefined where the rules have a gap.
  byRules(number, name) {
    const rule = this.numberRules[name]?.findLast(([base], index) => base <= number || !index);
    if (!rule) return undefined;
    const [, below, above, parts] = rule;
    const divisor = number >= above ? above : below;
    const sizes = divisor ? { quotient: Math.floor(number / divisor), remainder: number % divisor } : { quotient: 0, remainder: 0 };
    const said = parts.map((part) => {
      if (typeof part === "string") return part;
      if (part.forms) {
        const type = part.ordinal ? "ordinal" : "cardinal";
        const category = new Intl.PluralRules(this.locale, { type }).select(part.ordinal ? number : sizes.quotient);
        return part.forms[category] ?? part.forms.other ?? Object.values(part.forms)[0];
      }
      if (!part.of) return this.byRules(number, part.rules);
      if (!sizes[part.of] && (part.optional || !part.rules)) return "";
      const inner = this.byRules(sizes[part.of], part.rules ?? name);
      return inner === undefined ? inner : part.before + inner + part.after;
    });
    return said.includes(undefined) ? undefined : said.join("");
  }

  digits(number) {
    return (number.match(/\d/g) ?? []).map((digit) => this.spell(digit)).join(" ");
  }

  value(typed) {
    const marks = { ",": ". ’", ".": ", ’" }[this.words.decimal] ?? "., ’";
    const grouped = typed.match(new RegExp(`^[1-9]\\d{0,2}([${marks}])(?:\\d{2,3}\\1)*\\d{3}(?!\\d)`));
    return (grouped ? grouped[0].replaceAll(grouped[1], "") + typed.slice(grouped[0].length) : typed).replaceAll(",", ".");
  }

  number(typed, noun = "") {
    if (!this.hasFile) return typed;
    const [whole, ...fractions] = this.value(typed).split(".");
    const isCode = whole.length > LONGEST_NUMBER || (whole.length > 2 && whole[0] === "0");
    const words = isCode ? this.digits(whole) : whole && this.spell(whole, fractions.length ? "cardinal" : this.gender(noun));
    const asNumber = (digits) => this.wholeDecimals && new RegExp(`^(?:${this.wholeDecimals})$`).test(digits);
    const decimals = fractions.map((digits) => (asNumber(digits) ? this.spell(digits) : this.digits(digits)));
    return [words, ...decimals].join(` ${this.point} `).trim();
  }

  gender(noun) {
    if (!noun || !this.feminine || noun === this.words.genderless) return "cardinal";
    return new RegExp(this.feminine).test(noun.split(" ")[0]) ? "cardinal-feminine" : "cardinal-masculine";
  }

  noun(forms, typed) {
    const value = this.value(typed);
    const minimumFractionDigits = Math.min(value.split(".")[1]?.length ?? 0, 20);
    return (this.hasFile && forms[new Intl.PluralRules(this.locale, { minimumFractionDigits }).select(Number(value))]) || forms.other;
  }

  counted(typed, forms, scale) {
    const amount = scale ? this.counted(typed, scale) : this.number(typed, singular(forms));
    const isLarge = scale ? Number(scale.zeros) >= 6 : /^[1-9]\d*0{6}$/.test(this.value(typed));
    const noun = scale ? (forms.many ?? forms.other) : this.noun(forms, typed);
    if (isLarge && this.words.elided_of && /^[aeéiouh]/.test(noun)) return `${amount} ${this.words.elided_of}${noun}`;
    return [amount, isLarge && this.words.of, noun].filter(Boolean).join(" ");
  }

  // The grammatical form that the words around a match call for, where `form` is the usual one.
  agreed(form, match) {
    const holds = (pattern, place) => ((pattern.lastIndex = place), pattern.test(match.input));
    const fits = (each) => each.form === form && holds(each.before, match.index) && holds(each.after, match.index + match[0].length);
    return this.agreement.find(fits)?.becomes ?? form;
  }
}
