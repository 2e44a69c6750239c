"""What the classifier sees of a word's sentence. The web page's `homographs.js` computes the same."""

import re
from collections.abc import Sequence

TOKEN = re.compile(r"[A-Za-zÀ-ÖØ-öø-ɏ]+(?:['’][A-Za-z]+)*|[0-9]+|\S")
# Small classes of words that tell a verb from a noun.
WORD_CLASSES = {
    "article": "a an the",
    "determiner": "this these those each every another any some no such several many much few both all other",
    "possessive": "my your his its our their whose",
    "subject": "i we they you",
    "third": "he she who",
    "object": "me him us them it itself themselves himself herself yourself myself",
    "modal": "will would can could may might must shall should cannot can't won't couldn't wouldn't shouldn't please "
    "do does did don't doesn't didn't let's i'll we'll you'll he'll she'll they'll",
    "be": "is are was were be been being am isn't wasn't aren't weren't i'm it's you're we're they're he's she's",
    "have": "has have had having hasn't haven't hadn't i've we've you've they've",
    "preposition": "of in on at by for from with without into over under about through during between against after "
    "before as than upon within among",
    "particle": "up down out off away back together",
    "conjunction": "and or but nor",
    "clause": "that which when where if because while whether how what why although",
    "adverb": "not also never often always still then just even now again sometimes already",
    "degree": "very too so more most less quite rather",
    "number": "one two three four five six seven eight nine ten twenty thirty hundred thousand million first second",
    "to": "to",
    "her": "her",
}
ENDINGS = ("ly", "ed", "ing", "'s", "ss", "ous", "s", "tion", "ment", "ity", "al", "ic", "ive", "ble", "er", "est", "y")
PAST_WORDS = "was were had did said yesterday ago last once when wrote took came went"
# The words this far to either side are features too, wherever they stand.
REACH = 12
_CLASS_OF = {word: name for name, words in WORD_CLASSES.items() for word in words.split()}
_PAST = frozenset(PAST_WORDS.split())


def is_boundary(token: str) -> bool:
    return token in (".", "!", "?", "。")


def features(tokens: Sequence[str], index: int) -> tuple[list[str], list[str]]:
    """The features of the word's grammar, which all homographs share, and those of its subject."""
    before = _until_boundary(tokens[max(0, index - REACH) : index][::-1])
    after = _until_boundary(tokens[index + 1 : index + 1 + REACH])
    near = {"-2": before[1:2], "-1": before[:1], "+1": after[:1], "+2": after[1:2]}
    words = {place: _folded(found[0]) if found else "." for place, found in near.items()}
    kinds = {place: _class(found[0]) if found else "." for place, found in near.items()}
    # A capital on the first word of a sentence says nothing of that word's class.
    for place, count in (("-1", 1), ("-2", 2)):
        kinds[place] = _class(words[place]) if len(before) == count else kinds[place]
    case = "lower" if tokens[index].islower() else "capital" if before else "first"
    others = sorted({word for word in map(_folded, (*before, *after)) if len(word) > 2})
    grammar = [
        f"case={case}",
        *(f"word{place}={word}" for place, word in words.items()),
        *(f"class{place}={kind}" for place, kind in kinds.items()),
        *(f"class{a}{b}={kinds[a]} {kinds[b]}" for a, b in (("-2", "-1"), ("-1", "+1"), ("+1", "+2"))),
        f"words-2-1={words['-2']} {words['-1']}",
        f"case+1={case} {kinds['+1']}",
        f"ending-1={words['-1'][-3:]}",
        f"ending+1={words['+1'][-3:]}",
    ]
    is_past = any(word in _PAST or word.endswith("ed") for word in others)
    return grammar, ["always", f"past={is_past}".lower(), *(f"near={word}" for word in others if word not in _CLASS_OF)]


def _until_boundary(tokens: Sequence[str]) -> Sequence[str]:
    return tokens[: next((place for place, token in enumerate(tokens) if is_boundary(token)), None)]


def _folded(token: str) -> str:
    return "0" if token[0] in "0123456789" else token.lower().replace("’", "'")


def _class(token: str) -> str:
    word = _folded(token)
    if word in _CLASS_OF or not re.match("[a-zß-ɏ]", word):
        return "number" if word == "0" else _CLASS_OF.get(word, word)
    if token[0] != word[0]:
        return "name"
    return next((f"-{ending}" for ending in ENDINGS if word.endswith(ending) and len(word) > len(ending) + 2), "word")
