// Each function puts one class of span into words, as the function of the same name in `normaliser/classes/` does.
// It is given the match's named groups, the language, and a function that makes a form agree with the neighbours.
// It returns null to leave the text to the other rules.
import { filled, singular } from "./language.js";

const signed = (isNegative, language, words) => (isNegative ? `${language.minus} ${words}` : words);
const attributive = (forms, agreed) => (agreed("noun") === "singular" ? { ...forms, other: singular(forms) } : forms);
const byLowerCase = (names, typed) => Object.entries(names).find(([key]) => key.toLowerCase() === typed.toLowerCase())?.[1];
const monthNamed = (typed, { months, shortMonths }) =>
  months.find((name) => name.toLowerCase() === typed.toLowerCase()) ?? byLowerCase(shortMonths, typed);

export function looked_up(fields, language) {
  const [[table, typed]] = Object.entries(fields);
  return language.tables[table][typed];
}

export const minus = (_, language) => language.minus;

export function letters(fields, language) {
  const said = fields.letters.match(/\p{L}/gu).join("-");
  return said === "A" ? (language.words.letter_a ?? said) : said;
}

export const small_capitals = ({ word }, language) => [...word].map((letter) => language.smallCapitals[letter] ?? letter).join("");

// Codes

export function code(fields, language) {
  const groups = fields.code.replace(/^(\+?1)[-. ]\(?(?=\d{3}\D)/, "$1").match(/\d+/g);
  const plus = fields.code.startsWith("+") ? `${language.tables.sign["+"]} ` : "";
  return plus + groups.map((group) => language.digits(group)).join(", ");
}

export function version(fields, language) {
  const [parts, { dot, version_point: point }] = [fields.version.split("."), language.words];
  return parts.map((part) => language.number(part)).join(` ${parts.length === 4 ? dot : (point ?? dot)} `);
}

export function address(fields, { tables, words }) {
  const names = new Map(Object.entries({ ...tables.sign, ...tables.address_sign, ".": words.dot }));
  return fields.address.split(/([^A-Za-z0-9])/).filter(Boolean).map((part) => names.get(part) ?? part).join(" ");
}

// Dates

export function date(fields, language, agreed) {
  let [day, month, isDayFirst] = [Number(fields.day ?? fields.first), Number(fields.month ?? fields.second), "first" in fields];
  if (isDayFirst && (month > 12 || (day <= 12 && language.words.order === "month first"))) [day, month, isDayFirst] = [month, day, false];
  if (!(day >= 1 && day <= 31 && month >= 1 && month <= 12)) return null;
  return saidDate(fields, language, agreed, isDayFirst, [day], language.months[month - 1]);
}

export function named_date(fields, language, agreed) {
  const days = [fields.day, fields.last].filter(Boolean).map(Number);
  return saidDate(fields, language, agreed, !fields.leading, days, monthNamed(fields.leading ?? fields.name, language));
}

function saidDate(fields, language, agreed, isDayFirst, days, month) {
  const { words, ruleSets } = language;
  const day = days.map((each) => language.spell(each, agreed((each === 1 && ruleSets.first_day) || ruleSets.day))).join(` ${words.to} `);
  return filled((isDayFirst && words.day_first) || words.date, { day, month, year: fields.year ? year(fields, language) : "" });
}

export const month = ({ name }, language) => monthNamed(name, language);

export const weekday = ({ name }, language) => byLowerCase(language.shortWeekdays, name);

export function calendar_range(fields, language) {
  const names = fields.weekday ? language.shortWeekdays : language.shortMonths;
  return [fields.weekday ?? fields.month, fields.last].map((typed) => byLowerCase(names, typed) ?? typed).join(` ${language.words.to} `);
}

export function year({ year: typed }, language) {
  if (typed.length === 2 && typed[0] === "0") return language.digits(typed);
  if (!language.words.hundreds || typed < 1100 || typed >= 2000) return language.spell(typed, "year");
  return filled(language.words.hundreds, { century: language.spell(typed.slice(0, 2)), rest: typed % 100 ? language.spell(typed % 100) : "" });
}

export const decade = (fields, language) => `${language.spell(fields.decade, "year").replace(/y$/, "ie")}s`;

// Times

export function time(fields, language, agreed) {
  const { words, units } = language;
  const [hour, minute, second] = ["hour", "minute", "second"].map((name) => String(Number(fields[name] ?? 0)));
  const parts = {
    hour: language.spell(hour, "hour"),
    minute: language.spell(minute),
    hours: language.counted(hour, units.h),
    minutes: language.counted(minute, units.min),
    seconds: language.counted(second, units.s),
    joint: words.and,
  };
  if (fields.second && !(fields.half || fields.clock || fields.stamp)) return filled(words.duration ?? "{hours}, {minutes} {joint} {seconds}", parts);
  const fullHour = fields.half ? "{hour}" : hour >= 1 && hour <= 12 ? words.full_hour : (words.late_hour ?? words.full_hour);
  const template = minute === "0" ? fullHour : (minute.length === 1 && words.early_time) || words.time;
  const offset = fields.zone?.slice(1).replace(":", "") ?? "";
  const sizes = [offset.slice(0, 2), offset.slice(2)].filter(Number).map((size) => language.spell(size));
  return [
    fields.stamp && words.at,
    filled(template, parts),
    fields.half && agreed(language.tables.half[fields.half]),
    second !== "0" && `${words.and} ${parts.seconds}`,
    Number(fields.fraction) && `${language.point} ${language.digits(fields.fraction)}`,
    fields.zone && "UTC",
    sizes.length && (fields.zone[0] === "+" ? language.tables.sign["+"] : language.minus),
    ...sizes,
  ].filter(Boolean).join(" ");
}

export const verse = (fields, language) =>
  filled(language.words.verse, { chapter: language.spell(fields.chapter), verse: language.spell(fields.verse) });

export const pair = ({ first, second }, language) => `${language.spell(first)}, ${language.spell(second)}`;

// Ordinals

function romanValue(numeral) {
  const values = [...numeral].map((letter) => ({ I: 1, V: 5, X: 10, L: 50 })[letter]);
  return values.reduce((sum, value, index) => sum + (value < values[index + 1] ? -value : value), 0);
}

export function ordinal(fields, language, agreed) {
  const size = fields.number ? language.value(fields.number) : romanValue(fields.roman);
  const form = language.tables.ordinal_ending?.[fields.ending] ?? language.ruleSets.nth;
  return form ? language.spell(size, agreed(form)) : language.spell(size) + fields.ending;
}

export const roman = (fields, language) => language.spell(romanValue(fields.roman));

export const regnal = (fields, language) => (language.words.regnal ?? "{}").replace("{}", language.spell(romanValue(fields.roman), "nth"));

// Money

export function money(fields, language, agreed) {
  const [forms, typed] = [attributive(language.currencies[fields.currency], agreed), fields.number];
  const [scale, cent] = [language.scales[fields.scale ?? fields.letter], language.cents[forms.code]];
  const [whole, typedDecimals = ""] = language.value(typed).split(".");
  const decimals = cent && typedDecimals.length === 1 ? `${typedDecimals}0` : typedDecimals;
  let words;
  if (fields.low) {
    const isRising = scale || Number(language.value(fields.low)) < Number(language.value(typed));
    if (!isRising || (fields.again ?? fields.currency) !== fields.currency) return null;
    words = `${language.number(fields.low)} ${language.words.to} ${language.counted(typed, forms, scale)}`;
  } else if (scale || decimals.length !== 2 || !(cent || decimals === "00") || !language.hasFile) {
    words = language.counted(typed, forms, scale);
  } else if (decimals === "00") {
    words = language.counted(whole || "0", forms);
  } else {
    const minor = language.counted(String(Number(decimals)), attributive(cent, agreed));
    words = Number(whole) ? filled(language.words.price, { major: language.counted(whole, forms), minor }) : minor;
  }
  return signed(fields.minus || fields.inner_minus, language, words);
}

export const currency = (fields, language) => singular(language.currencies[fields.currency]);

// Measures and fractions

export function measure(fields, language, agreed) {
  const words = language.counted(fields.number, attributive(language.units[fields.unit], agreed), language.scales[fields.scale]);
  return signed(fields.minus, language, fields.low ? `${language.number(fields.low)} ${language.words.to} ${words}` : words);
}

export function fractional_measure(fields, language) {
  const [forms, amount] = [language.units[fields.unit], fraction(fields, language)];
  return amount && `${amount} ${fields.whole || forms.few ? forms.other : singular(forms)}`;
}

export const height = ({ feet, inches }, language) =>
  `${language.counted(feet, language.units.ft)} ${language.counted(inches, language.units["″"])}`;

export const divisor = (fields, language) => language.divisors[fields.divisor];

export function fraction(fields, language) {
  const typed = fields.fraction.normalize("NFKC").replace("⁄", "/");
  const [[above, below], { words, tables }] = [typed.split("/"), language];
  if (Number(above) >= Number(below)) return null;
  const size = above === "1" ? "one" : "many";
  const part = tables.denominator?.[below] ?? language.spell(below, `${size}_part`) + (words[`${size}_part_ending`] ?? "");
  const named = `${language.spell(above, "numerator")} ${part.split("|").at(above === "1" ? 0 : -1)}`;
  const said = tables.fraction?.[typed] ?? (words.over ? `${language.spell(above)} ${words.over} ${language.spell(below)}` : named);
  const whole = fields.whole ? `${language.spell(fields.whole, language.ruleSets.numerator ? "numerator" : "cardinal")} ${words.and} ` : "";
  return signed(fields.minus, language, whole + said);
}

// Other numbers

export const number = (fields, language) => signed(fields.minus, language, language.number(fields.number));

export const scaled = (fields, language) => language.counted(fields.number, language.scales[fields.scale]);

export function power(fields, language) {
  const typed = fields.exponent.normalize("NFKC").replace(/^\+/, "");
  const exponent = signed(/^[-−–]/.test(typed), language, language.number(typed.replace(/^[-−–]/, "")));
  const words = language.tables.power?.[typed] ?? filled(language.words.power, { exponent });
  return fields.scientific ? `${language.words.times} ${language.spell(10)} ${words}` : words;
}

export const small_digits = ({ digits }, language) => language.number(digits.normalize("NFKC").replace(/\D/g, ""));
