"""What books and documents print and nobody says as printed: footnote marks, capitals, and ticks in a table."""

from voxkiln.runtime.text.normaliser.rule import Found, Rule, looked_up
from voxkiln.runtime.text.normaliser.tidying import SMALL_CAPITALS


def small_capitals(found: Found) -> str:
    return "".join(SMALL_CAPITALS.get(letter, letter) for letter in found.fields["word"])


_RAISED, _SMALL = "[⁰¹²³⁴-⁹]", f"[{''.join(SMALL_CAPITALS)}]"
_AFTER_A_MARK = r"""(?<=[\p{L}\p{M}\d%)"”’][.,;:!?]["”’)]?|[\p{L}\p{M}]["”’»])"""
_CELL_START, _CELL_END = "(?<=^|, )", r"\uFE0F?(?=, |\.$)"

RULES = (
    Rule(
        "footnote",
        rf"(?={_RAISED}|[†‡])(?:{_AFTER_A_MARK}|(?<=[\p{{L}}\p{{M}}]{{3}}))(?:{_RAISED}{{1,3}}|[†‡]{{1,2}})(?!{_RAISED}|\p{{L}})",
        "",
        f"{_RAISED}|[†‡]",
    ),
    # Straight after a word, a number in brackets may be an index, as in items[3].
    Rule(
        "footnote",
        rf"(?=\[){_AFTER_A_MARK}(?:\[(?:\d{{1,3}}(?:[-–,] ?\d{{1,3}}){{0,5}}|[a-z]|note \d{{1,2}})\]){{1,12}}"
        r"|\[\^[\p{L}\d]{1,20}\]:?",
        "",
        r"\S\[\w|\[\^",
    ),
    # Unicode has no small capital X, and many fonts lack S.
    Rule(
        "letters",
        rf"{{START}}(?=[\p{{Lu}}sx]{{0,3}}{_SMALL})(?<word>\p{{Lu}}?(?:{_SMALL}|[sx]){{1,40}}){{END}}",
        small_capitals,
        _SMALL,
    ),
    Rule("letters", "{START}(?={SHOUTED}{END}){AS_A_WORD}(?<shouted>{SHOUTED})", looked_up, r"\b{SHOUTED}\b"),
    Rule("sign", rf"{_CELL_START}(?:[✓✔✅☑]|\[[xX]\]){_CELL_END}", "yes", r"[✓✔✅☑]|\[[xX]\]"),
    Rule("sign", rf"{_CELL_START}(?:[✗✘❌✖]|\[ \]){_CELL_END}", "no", r"[✗✘❌✖]|\[ \]"),
)
