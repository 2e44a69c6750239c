"""The signs of arithmetic and their like, which eSpeak and the models pass over or name wrongly."""

from voxkiln.runtime.text.normaliser.rule import Found, Rule, looked_up


def minus(found: Found) -> str | None:
    return found.language.minus


_OPERAND_BEFORE, _OPERAND_AFTER = r"(?<=[\d)]|{START}\p{L})", r"(?=[\d(]|\p{L}{END}|[-−]\d)"
# The angle brackets of a tag, an arrow or a quotation, and a line of equals signs.
_TAG = r"<[\p{L}/!][^<>]{0,80}"
_NO_COMPARISON = rf"{_TAG}>(?! ?\d)|(?<={_TAG})>(?! ?\d)|[<>]{{2}}|(?<=[<>])[<>]|<-(?!\d)|(?<=[-=])>|=>|={{3}}|(?<==)="
# eSpeak knows AT&T and Q&A better than it knows their parts.
_IN_A_NAME = r"(?<=\p{Lu})&\p{Lu}"

RULES = (
    Rule("sign", rf"(?!{_NO_COMPARISON}|{_IN_A_NAME})(?<sign>{{SIGN}})", looked_up, "{SIGN}"),
    Rule("sign", "{SPELLING}{HAS_WORDS}(?<sign>&)", looked_up, "&"),
    Rule("sign", r"−|(?<=\d) ?[-–] ?(?=[\d.,]+ ?=)|{MINUS}(?=\d)", minus, r"−|[-–] ?\d"),
    Rule(
        "sign",
        rf"(?= ?[*·⋅]){_OPERAND_BEFORE}(?: [*·⋅] |[*⋅](?<=[\d)].)|[*⋅](?=[\d(])){_OPERAND_AFTER}",
        "times",
        "[*·⋅]",
    ),
    Rule("sign", r"(?<=\p{L}) \* (?=[\d(])|(?<=\d) \* (?=\p{L})", "times", r" \* "),
    Rule("sign", r"(?<=\d)(?:x(?<!{START}0x)| x )(?=\d)", "by", r"\d ?x"),
    Rule("sign", r"x(?<={FIRST}{UNGROUPED}x){END}", "fold", r"\dx"),
    Rule("sign", r"(?<=\d) / (?=\d)", "divided", r"\d / \d"),
    Rule("sign", r"\^(?<=[\p{L}\d)]\^)(?=[\p{L}(])", "raised", r"\^"),
    Rule("sign", r"{OPENING}~ ?(?={CURRENCY}?[-−]?\d)", "about", "~"),
    Rule("sign", r"(?:{OPENING}#|№ ?)(?=\d+{END})", "number", r"[#№] ?\d"),
    Rule("sign", r"[#♯](?<={START}[A-G].){END}", "sharp", "[A-G][#♯]"),
)
