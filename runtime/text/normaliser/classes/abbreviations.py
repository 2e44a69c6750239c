"""Titles, streets and other abbreviations, and initials."""

from voxkiln.runtime.text.normaliser.rule import Found, Rule, looked_up


def letters(found: Found) -> str:
    """Hyphens make eSpeak name each letter. A bare A would be the English article."""
    said = "-".join(filter(str.isalpha, found.fields["letters"]))
    return found.language.words.get("letter_a", said) if said == "A" else said


RULES = (
    Rule("abbreviation", "(?={AS_A_STREET})(?<street>{STREET}){DOT}", looked_up, r" {STREET}\b"),
    Rule(
        "abbreviation",
        r"{START}(?!{AS_A_STREET})(?<title>{TITLE})(?:\.|(?<={START}{UNDOTTED_TITLE}))"
        r"(?= (?:{CAPITAL}|{NAME_PARTICLE} |and M))",
        looked_up,
        r"\b{TITLE}\b",
    ),
    Rule(
        "abbreviation", r"{START}(?<!\.)(?<short>{SHORT})(?:(?=\.){DOT}|(?<!\p{L}))(?!\p{L})", looked_up, r"\b{SHORT}"
    ),
    Rule("abbreviation", r"{START}(?<joining>{JOINING})(?:\.|{END})(?=[ ,:])", looked_up, r"\b{JOINING}"),
    Rule("abbreviation", r"{START}(?<numbered>{NUMBERED})(?:\.|(?<=[°º]))(?= ?\d)", looked_up, r"\b{NUMBERED}\.? ?\d"),
    Rule(
        "letters",
        r"{DOTTED_LETTERS}(?<![\p{L}\d.])(?<letters>(?:[A-Z]\.){1,5}[A-Z])(?=\.){DOT}{END}",
        letters,
        r"[A-Z]\.[A-Z]\.",
    ),
    # A capital and a dot are an initial, unless the words before or after show that a sentence ends there.
    Rule(
        "letters",
        r"(?<![^\s(\u0022“‘«„\[.])(?<letters>\p{Lu})\.(?= ?{CAPITAL}\.| {CAPITAL})"
        r"(?:(?= ?\p{Lu}\.)|(?<!{START}{BEFORE_A_LETTER} \p{Lu}\.)(?! {NO_NAME}{END}))",
        letters,
        r"\b[^\W\d]\. ?[^a-z]",
    ),
    Rule("letters", r"(?<letters>{LONE_A})", letters, " A "),
    Rule("abbreviation", r"{FIRST}(?<idiom>{IDIOM})(?![/\d])", looked_up, "{IDIOM}"),
)
