"""What is read a digit or a sign at a time: telephone numbers, codes, versions, and web and mail addresses."""

import re

from voxkiln.runtime.text.normaliser.rule import Found, Rule


def code(found: Found) -> str:
    """Digit by digit, with a pause between groups. A trunk prefix runs on into its area code."""
    typed, language = found.fields["code"], found.language
    groups = re.findall(r"\d+", re.sub(r"^(\+?1)[-. ]\(?(?=\d{3}\D)", r"\1", typed))
    plus = f"{language.tables['sign']['+']} " if typed.startswith("+") else ""
    return plus + ", ".join(map(language.digits, groups))


def version(found: Found) -> str:
    parts, words = found.fields["version"].split("."), found.language.words
    is_address = len(parts) == 4 or "version_point" not in words
    return f" {words['dot' if is_address else 'version_point']} ".join(map(found.language.number, parts))


def address(found: Found) -> str:
    names = found.language.tables["sign"] | found.language.tables["address_sign"] | {".": found.language.words["dot"]}
    parts = re.split(r"([^A-Za-z0-9])", found.fields["address"])
    return " ".join(names.get(part, part) for part in parts if part)


_LABEL = r"[A-Za-z\d_-]{1,63}"
_PATH = r"(?:/(?:[A-Za-z\d_./?=&#%~+-]{0,200}[A-Za-z\d_])?)?"
_DOMAIN = "(?:com|org|net|edu|gov|io|ai|dev|app|info|co|uk|de|fr|eu|ca|au|nl|br|ru|pl)"
_WHOLE = r"(?![-.,:/]?\d)"

RULES = (
    # Nobody says the scheme.
    Rule(
        "address",
        rf"{{HAS_WORDS}}{{OPENING}}(?:https?://|(?=www\.))(?<address>{_LABEL}(?:[.:]{_LABEL}){{0,8}}{_PATH})",
        address,
        r"https?://|www\.",
    ),
    Rule(
        "address",
        rf"{{HAS_WORDS}}{{OPENING}}(?<address>(?:{_LABEL}\.){{1,8}}{_DOMAIN}{{END}}{_PATH})",
        address,
        rf"\.{_DOMAIN}",
    ),
    Rule(
        "address",
        rf"{{HAS_WORDS}}{{OPENING}}(?<address>[A-Za-z\d_.+-]{{1,64}}@(?:{_LABEL}\.){{1,8}}[a-z]{{2,12}}){{END}}",
        address,
        "@",
    ),
    Rule(
        "telephone",
        r"{HAS_WORDS}{FIRST}(?<code>(?:\+?1[-. ])?(?:\(\d{3}\) ?|\d{3}[-.])\d{3}[-.]\d{4})" + _WHOLE,
        code,
        r"\d{3}[-.]\d{4}",
    ),
    # With a country's code. An amount that has risen, such as +1 200 000, has too few digits or a group of zeros.
    Rule(
        "telephone",
        r"{HAS_WORDS}{OPENING}(?=(?:[-+ ()]{0,2}\d){9})(?![+\d ]* 000(?!\d))"
        r"(?<code>\+\d{1,15}(?:[- ]\(?\d{1,8}\)?){0,6})(?<!\d\))(?! ?{CURRENCY})" + _WHOLE,
        code,
        r"\+\d",
    ),
    # Seven digits are a range if both numbers are round, if they could be the years of a life, or if they count.
    Rule(
        "telephone",
        r"{SEVEN_DIGITS}{OPENING}(?!(?!555)\d\d[05]-\d{3}[05]|9\d\d-10)(?<!{RANGE_CUE} )(?<code>\d{3}-\d{4})"
        r"(?!{COUNTED}| {PLURAL}{END})" + _WHOLE,
        code,
        r"\d{3}-\d{4}",
    ),
    Rule(
        "telephone",
        r"(?=[\d(])(?<={START}{TELEPHONE_CUE}\.?:? )(?=(?:[-. ()/]{0,2}\d){7})(?!{SPACED}(?: {PLURAL}|{COUNTED}))"
        r"(?<code>(?:\(\d{2,5}\) ?)?\d{1,12}(?:[-. /]\d{2,8}){0,5})(?!{COUNTED}| {PLURAL}{END})" + _WHOLE,
        code,
        r"{TELEPHONE_CUE}\W{1,4}\d",
    ),
    Rule(
        "code",
        r"(?=\d)(?<={START}{CODE_CUE}\.?(?: {IS})?:? ?#?)(?<code>\d{3,20}(?:[- ]\d{3,6}){0,4})"
        r"(?!{COUNTED}){END}" + _WHOLE,
        code,
        r"{CODE_CUE}\D{1,10}\d{3}",
    ),
    Rule("code", r"(?<code>{KNOWN_CODE})(?!{COUNTED}| {PLURAL}{END}){END}" + _WHOLE, code, r"{KNOWN_CODE_CLUE} \d{3}"),
    Rule(
        "version",
        r"{HAS_WORDS}(?<![\d.])(?!{GROUPED}{LAST})(?<version>\d{1,9}(?:\.\d{1,9}){2,5}){LAST}",
        version,
        r"\d\.\d+\.\d",
    ),
)
