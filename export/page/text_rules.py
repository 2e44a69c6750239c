"""The text front end's patterns, words and tables, as the data that the page's scripts read them from."""

import math
import re
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from unicode_rbnf import engine as rbnf

from voxkiln.runtime.storage import read_json
from voxkiln.runtime.text import homographs, inline, lexicon, phonemizers, splitting
from voxkiln.runtime.text.homographs import context
from voxkiln.runtime.text.normaliser import FALSE_LIST_ITEM, markdown, spelling, tidying
from voxkiln.runtime.text.normaliser.classes import RULES
from voxkiln.runtime.text.normaliser.language import Language, language_for
from voxkiln.runtime.text.normaliser.patterns import expanded


def for_javascript(rules: Iterable[tuple[str, str]]) -> list[list[str]]:
    """Each is a pattern and its replacement."""
    return [[old, re.sub(r"\\(\d)", r"$\1", new)] for old, new in rules]


def patterns() -> dict[str, Any]:
    """Those that all languages share."""
    return {
        "token": lexicon.TOKEN,
        "pause": inline.PAUSE.pattern,
        "link": inline.LINK.pattern,
        "doubleBrackets": inline.DOUBLE_BRACKETS.pattern,
        "truePhonemes": inline.TRUE_PHONEMES.pattern,
        "replacements": for_javascript(tidying.REPLACEMENTS),
        "dividedWord": tidying.DIVIDED_WORD.pattern,
        "suspended": tidying.SUSPENDED.pattern,
        "styled": tidying.STYLED.pattern,
        # JavaScript has no possessive quantifiers.
        "sentenceEnd": re.sub(r"(?<=[*?])\+", "", splitting.NORMALISED_SENTENCE_END.pattern),
        "dash": splitting.DASH.pattern,
        "ellipsis": splitting.ELLIPSIS.pattern,
        "lastA": phonemizers.LAST_A.pattern,
        "markdown": _markdown(),
    }


def _markdown() -> dict[str, Any]:
    """Each of the module's patterns is given by its name, with JavaScript's flags."""
    found = {
        name: [value.pattern, "m" * bool(value.flags & re.MULTILINE) + "s" * bool(value.flags & re.DOTALL)]
        for name, value in vars(markdown).items()
        if isinstance(value, re.Pattern)
    }
    return {"patterns": found, "deepest": markdown.DEEPEST, "unwantedRules": markdown.UNWANTED_RULES}


def normaliser_data(code: str) -> dict[str, Any]:
    language = language_for(code)
    rules = [
        {"kind": rule.kind, "pattern": pattern}
        | ({"say": rule.say.__name__} if callable(rule.say) else {"words": rule.say and language.words[rule.say]})
        for rule in RULES
        if rule.applies_in(language) and expanded(rule.clue, language) and (pattern := expanded(rule.pattern, language))
    ]
    same_names = ("words", "tables", "minus", "point", "months", "units", "divisors", "currencies", "cents", "scales")
    return {name: getattr(language, name) for name in same_names} | {
        "rules": rules,
        "locale": language.locale.replace("_", "-"),
        "hasFile": language.has_file,
        "ruleSets": language.rule_sets,
        "shortMonths": language.short_months,
        "shortWeekdays": language.short_weekdays,
        "falseListItem": "ordinal_noun" in language.patterns and expanded(FALSE_LIST_ITEM, language),
        "feminine": language.patterns.get("feminine"),
        "wholeDecimals": language.patterns.get("whole_decimals"),
        "smallCapitals": tidying.SMALL_CAPITALS,
        "agreement": [
            case | {side: expanded(case.get(side, ""), language) for side in ("before", "after")}
            for case in language.agreement
        ],
        "numberRules": _number_rules(language),
    }


def homograph_data() -> dict[str, Any]:
    return {
        "token": context.TOKEN.pattern,
        "classes": {word: name for name, words in context.WORD_CLASSES.items() for word in words.split()},
        "endings": context.ENDINGS,
        "pastWords": context.PAST_WORDS.split(),
        "reach": context.REACH,
        "readings": {word: list(map(asdict, each)) for word, each in homographs.readings().items()},
        "weights": read_json(homographs.WEIGHTS),
    }


def _number_rules(language: Language) -> dict[str, list[Any]]:
    """The rule sets that the language's file can ask for, and those that they refer to."""
    if not (language.has_file and (engine := spelling.engine(language.locale))):
        return {}
    named = [*language.rule_sets.values(), *language.tables.get("ordinal_ending", {}).values()]
    named += ["cardinal-masculine", "cardinal-feminine", "numbering", *(case["becomes"] for case in language.agreement)]
    waiting, found = [f"spellout-{name}" for name in named], {}
    while waiting:
        if (name := waiting.pop()) in engine.rulesets and name not in found:
            rules = sorted(engine.rulesets[name].numeric_rules.items())
            found[name] = [[base, *_divisors(base, rule.radix), list(map(_part, rule.parts))] for base, rule in rules]
            waiting += [getattr(part, "ruleset_name", None) or name for _, rule in rules for part in rule.parts]
    return dict(sorted(found.items()))


def _divisors(base: int, radix: int) -> tuple[int, int]:
    """unicode-rbnf divides by the second if the number reaches it, and otherwise by the first."""
    if not base:
        return 0, 0
    exponent = math.log(int(f"1{str(base)[1:]}") if base > 9 else base, radix)
    return radix ** math.floor(exponent), radix ** math.ceil(exponent)


def _part(part: rbnf.RbnfRulePart) -> str | dict[str, Any]:
    if isinstance(part, rbnf.PluralFormatPart):
        forms = dict(re.findall(r"(\w+)\{([^{}]*)\}", part.function_name))
        return {"forms": forms, "ordinal": part.function_name.startswith("ordinal")}
    if isinstance(part, rbnf.SubRulePart):
        around = {"before": part.text_before, "after": part.text_after}
        return {"of": part.type.value, "rules": part.ruleset_name, "optional": part.is_optional, **around}
    if isinstance(part, rbnf.ReplaceRulePart):
        return {"rules": part.ruleset_name}
    assert isinstance(part, rbnf.TextRulePart)
    return part.text
