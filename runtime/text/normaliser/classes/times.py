"""Times of day and durations, and the other numbers with a colon: verses, ratios and scores."""

from voxkiln.runtime.text.normaliser.language import filled
from voxkiln.runtime.text.normaliser.rule import Found, Rule


def time(found: Found) -> str:
    fields, language, words = found.fields, found.language, found.language.words
    hour, minute, second = (str(int(fields.get(name, 0))) for name in ("hour", "minute", "second"))
    parts = {
        "hour": language.spell(hour, "hour"),
        "minute": language.spell(minute),
        "hours": language.counted(hour, language.units["h"]),
        "minutes": language.counted(minute, language.units["min"]),
        "seconds": language.counted(second, language.units["s"]),
    }
    if "second" in fields and not fields.keys() & {"half", "clock", "stamp"}:
        return filled(words.get("duration", "{hours}, {minutes} {joint} {seconds}"), joint=words["and"], **parts)
    if minute != "0":
        template = words.get("early_time", words["time"]) if len(minute) == 1 else words["time"]
    elif "half" in fields:
        template = "{hour}"
    else:
        template = words["full_hour"] if 1 <= int(hour) <= 12 else words.get("late_hour", words["full_hour"])
    said = [words["at"]] * ("stamp" in fields) + [filled(template, **parts)]
    said += [found.agreed(language.tables["half"][fields["half"]])] if "half" in fields else []
    said += [words["and"], parts["seconds"]] if second != "0" else []
    said += [language.point, language.digits(fields["fraction"])] if int(fields.get("fraction", 0)) else []
    return " ".join(said + _zone(found))


def _zone(found: Found) -> list[str]:
    if not (zone := found.fields.get("zone")):
        return []
    language, offset = found.language, zone[1:].replace(":", "")
    sizes = [language.spell(size) for size in (offset[:2], offset[2:]) if int(size or 0)]
    return ["UTC", *[language.tables["sign"]["+"] if zone[0] == "+" else str(language.minus)] * bool(sizes), *sizes]


def verse(found: Found) -> str:
    chapter, number = (found.language.spell(found.fields[name]) for name in ("chapter", "verse"))
    return filled(found.language.words["verse"], chapter=chapter, verse=number)


def pair(found: Found) -> str:
    """45:30 may be minutes and seconds or a score, and 50:50 a ratio. With no word between, each is still right."""
    return ", ".join(found.language.spell(found.fields[name]) for name in ("first", "second"))


_HALF = r"(?: ?(?<half>{HALF})(?:\. ?[Mm]{END}{DOT}|[Mm]{END}))"
_ALONE, _CLOCK = r"{HAS_WORDS}{FIRST}(?<!\d:)(?<hour>{HOUR})", r"(?<clock> ?{CLOCK_WORD}{END})"
_MINUTES = r":(?<minute>[0-5]\d)(?::(?<second>[0-5]\d))?"
_ANY_TIME = r"\d\d?(?::\d\d| ?[AaPp]\.?[Mm]{END}|h(?!\p{L}))"

RULES = (
    Rule(
        "verse",
        r"(?=\d)(?<={START}{BOOK} )(?<chapter>\d{1,3}):(?<verse>\d{1,3}){LAST}(?! ?[AaPp]\.?[Mm])",
        verse,
        r"\d:\d",
    ),
    Rule("time", _ALONE + _MINUTES + r"(?![.,:]?\d| {RATIO_WORD})" + _CLOCK + "?", time, r"\d:\d"),
    Rule("time", _ALONE + r"(?:[:.](?<minute>[0-5]\d)(?::(?<second>[0-5]\d))?)?" + _HALF, time, r"\d ?[AaPp]\.? ?[Mm]"),
    Rule("time", _ALONE + r"(?:\.(?<minute>[0-5]\d)|(?= ?{HOUR_WORD}))" + _CLOCK, time, r"\d ?{CLOCK_WORD}"),
    Rule("time", _ALONE + r" ?{HOUR_MARK} ?(?<minute>[0-5]\d)(?:min)?{END}{LAST}", time, r"\d ?h ?\d"),
    # The second half of an ISO 8601 time stamp.
    Rule(
        "time",
        r"{HAS_WORDS}(?<stamp>T)(?<=\d{4}-\d\d-\d\dT)(?<hour>{HOUR})" + _MINUTES + r"(?:\.(?<fraction>\d{1,9}))?"
        r"(?<zone>Z|[-+−]\d\d(?::?\d\d)?)?{END}",
        time,
        r"\dT\d",
    ),
    Rule(
        "range",
        r"(?= ?[-–])(?<=\d:\d\d|\d ?[AaPp]\.?[Mm]\.?|\dh\d{0,2}|{FIRST}{HOUR}(?=[-–])) ?[-–] ?(?=" + _ANY_TIME + ")",
        "to",
        r"[-–] ?\d\d?(?::| ?[AaPp]|h)",
    ),
    Rule(
        "number",
        r"{HAS_WORDS}{FIRST}(?<!\d:)(?<first>[2-9]\d):(?<second>[1-5]\d)(?![.,:]?\d| {RATIO_WORD})",
        pair,
        r"\d:\d",
    ),
    Rule("ratio", r":(?<={FIRST}\d{1,6}(?:[.,]\d{1,3})?:)(?=\d{1,7}{END})", "ratio", r"\d:\d"),
)
