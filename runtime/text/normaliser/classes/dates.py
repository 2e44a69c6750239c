"""Dates, years and decades, and the short names of months and weekdays."""

from voxkiln.runtime.text.normaliser.language import Language, filled
from voxkiln.runtime.text.normaliser.rule import Found, Rule


def date(found: Found) -> str | None:
    """A date in figures. `first` and `second` are the day and the month, in an order that the language decides."""
    fields, words = found.fields, found.language.words
    day, month = int(fields.get("day") or fields["first"]), int(fields.get("month") or fields["second"])
    is_day_first = "first" in fields
    if is_day_first and (month > 12 or (day <= 12 and words.get("order") == "month first")):
        day, month, is_day_first = month, day, False
    if not (1 <= day <= 31 and 1 <= month <= 12):
        return None
    template = words.get("day_first", words["date"]) if is_day_first else words["date"]
    return _said(found, template, [str(day)], found.language.months[month - 1])


def named_date(found: Found) -> str:
    fields, words = found.fields, found.language.words
    template = words["date"] if "leading" in fields else words.get("day_first", words["date"])
    days = [fields[name] for name in ("day", "last") if name in fields]
    return _said(found, template, days, _month(fields.get("leading") or fields["name"], found.language))


def _said(found: Found, template: str, days: list[str], month: str) -> str:
    language = found.language
    forms = ("first_day" if int(day) == 1 and "first_day" in language.rule_sets else "day" for day in days)
    said = (language.spell(day, found.agreed(language.rule_sets[form])) for day, form in zip(days, forms, strict=True))
    day = f" {language.words['to']} ".join(said)
    return filled(template, day=day, month=month, year=year(found) if "year" in found.fields else "")


def _month(typed: str, language: Language) -> str:
    names = {name: name for name in language.months} | language.short_months
    return next(name for written, name in names.items() if written.lower() == typed.lower())


def month(found: Found) -> str:
    return _month(found.fields["name"], found.language)


def weekday(found: Found) -> str:
    names = found.language.short_weekdays
    return names.get(found.fields["name"]) or names[found.fields["name"].lower()]


def calendar_range(found: Found) -> str:
    language = found.language
    shortened = language.short_weekdays if "weekday" in found.fields else language.short_months
    names = {short.lower(): name for short, name in shortened.items()}
    ends = (found.fields.get("weekday") or found.fields["month"], found.fields["last"])
    return f" {language.words['to']} ".join(names.get(typed.lower(), typed) for typed in ends)


def year(found: Found) -> str:
    typed, language = found.fields["year"], found.language
    if len(typed) == 2 and typed[0] == "0":
        return language.digits(typed)
    if "hundreds" in language.words and 1100 <= int(typed) < 2000:
        rest = language.spell(typed[2:]) if int(typed[2:]) else ""
        return filled(language.words["hundreds"], century=language.spell(typed[:2]), rest=rest)
    return language.spell(typed, "year")


def decade(found: Found) -> str:
    """English only."""
    words = found.language.spell(found.fields["decade"], "year")
    return f"{words[:-1]}ies" if words.endswith("y") else f"{words}s"


_ALONE, _WHOLE = r"{HAS_WORDS}{FIRST}(?<![-/]|\d:)", r"(?![-/.,]?\d)"
_NAME = r"{NOT_MONTH}(?<name>{MONTH}|{SHORT_MONTH}(?={SHORTENED})){END}(?:(?<!{MONTH}){DOT})?"
_DAYS = r"(?<day>{DAY}){DAY_ENDING}(?: ?[-–] ?(?<last>{DAY}){DAY_ENDING})?"
_YEAR = r"(?:{BEFORE_YEAR}(?<year>{YEAR}){YEAR_WORD}{END}{LAST}(?!{COUNTED}))?"
_HYPHENED_YEAR = r"-(?<year>{YEAR}|\d\d){END}"
_BEFORE_A_MONTH = r"\d\S{0,5} (?:\w\w )?(?:{MONTH}|{SHORT_MONTH})"

RULES = (
    Rule(
        "date",
        _ALONE + r"(?<year>{YEAR})([-/.])(?<month>\d\d?)\2(?<day>\d\d?)" + _WHOLE,
        date,
        r"\d{4}[-/.]\d\d?[-/.]\d",
    ),
    Rule(
        "date",
        _ALONE + r"(?<first>\d\d?)([-/.])(?<second>\d\d?)\2(?<year>{YEAR}|(?<=/|{SHORT_DATE})\d\d){YEAR_WORD}" + _WHOLE,
        date,
        r"\d[-/.]\d\d?[-/.]\d\d",
    ),
    Rule("date", _ALONE + r"(?<first>\d\d?)\.(?<second>\d\d?){YEARLESS}", date, r"\d\.\d\d?\."),
    Rule(
        "date",
        r"(?:{START}{ARTICLE} |{FIRST}(?<![-/]|\d:))" + _DAYS + "{OF} " + _NAME + _YEAR,
        named_date,
        _BEFORE_A_MONTH,
    ),
    Rule(
        "date",
        "{START}{MONTH_FIRST}"
        + _NAME.replace("<name>", "<leading>")
        + " "
        + _DAYS
        + r"{END}(?![.,:/]?\d|{COUNTED})"
        + _YEAR,
        named_date,
        r"(?:{MONTH}|{SHORT_MONTH})\.? \d",
    ),
    # As spreadsheets write them: 15-Jan-2020 and Jan-15-2020.
    Rule("date", _ALONE + r"(?<day>{DAY})-(?<name>{MONTH}|{SHORT_MONTH})" + _HYPHENED_YEAR, named_date, r"\d-\w+-\d"),
    Rule(
        "date",
        r"{START}(?<leading>{MONTH}|{SHORT_MONTH})-(?<day>{DAY})" + _HYPHENED_YEAR,
        named_date,
        r"[^\W\d]-\d\d?-\d",
    ),
    Rule(
        "date",
        r"{START}{NOT_MONTH}(?<name>{SHORT_MONTH}){SHORT_BEFORE_YEAR}(?= {YEAR}{LAST})",
        month,
        r"{SHORT_MONTH}\.? \d{4}",
    ),
    Rule(
        "date",
        r"{START}(?=\p{Lu}|\p{L}+\.)(?<name>{SHORT_WEEKDAY})\.?"
        r"(?=,? (?:{DAY}(?:[./]\d|\S{0,2} (?:{MONTH}|{SHORT_MONTH}){END})"
        r"|(?:{MONTH}|{SHORT_MONTH})\.? \d|\d\d?(?::\d\d| ?[ap]m)))",
        weekday,
        r"(?i:{SHORT_WEEKDAY})\.?,? (?:\w+\.? )?\d",
    ),
    Rule(
        "date",
        r"{START}(?<weekday>{SHORT_WEEKDAY}|{WEEKDAY})\.? ?[-–] ?(?<last>{SHORT_WEEKDAY}|{WEEKDAY}){END}{DOT}",
        calendar_range,
        r"(?i:{SHORT_WEEKDAY})\w*\.? ?[-–]",
    ),
    Rule(
        "date",
        r"{START}(?=\p{Lu}|\p{L}+\.)(?<month>{SHORT_MONTH}|{MONTH})\.?[-–](?<last>{SHORT_MONTH}|{MONTH}){END}{DOT}",
        calendar_range,
        r"(?:{MONTH}|{SHORT_MONTH})\.?[-–]",
    ),
    Rule("date", r"{FIRST}(?=\d{4})(?<year>{BARE_YEAR}){END}{LAST}", year, r"\d{4}"),
    Rule("date", r"{DECADE}['’]?s{END}", decade, r"\d0['’]?s"),
)
