"""Stage directions: words in a transcript that describe a sound, and are not spoken."""

import re

from voxkiln.runtime.text import inline

# The starts of words for sounds in English, and the commonest of them in eight other languages.
_SOUND = re.compile(
    r"\b(?:laugh|chuckl|giggl|sigh(?!t)|cough|sneez|sniff|sob(?:s|bing)|gasp|groan|grunt|scream|whisper|shout"
    r"|cries|crying|clears? (?:\w+ )?throat|breath|inhal|exhal|applau|cheer(?:s|ing)|music\b|singing|noise|silenc|pause"
    r"|beep|tones?\b|inaudible|unintelligible|indistinct|crosstalk"
    r"|risas?\b|aplaus|m[uú]sica\b|suspir|pitido|ton[oi]s?\b|rires?\b|musique|soupir|bip\b|tonalité|risat|silenz|risos"
    r"|lach(?:t|en)|gelächter|musik\b|seufz|beifall|смех|сме[её]тся|музыка\b|аплодисм|вздых|тишин|гудок|сигнал)"
    r"|笑|拍手|音[楽乐]",
    re.IGNORECASE,
)
_BRACKETED = re.compile(
    r"\[[^\[\]]*+\]|【[^【】]*+】|<[^\W\d][^<>]{2,}+>|[(（][^()（）]*+[)）]|\*[^\W\d][^*]*+\*|[♩♪♫♬]+"
)
# A longer parenthesis is a spoken remark, even if it mentions a sound.
MOST_WORDS = 6


def names_a_sound(text: str) -> bool:
    return _SOUND.search(text) is not None


def bracketed(text: str) -> list[str]:
    """The parts of a text that are in brackets, apart from voxkiln's own markup for phonemes and pauses."""
    for markup in (inline.PHONEMES, inline.PAUSE, inline.LINK):
        text = markup.sub("", text)
    # Brackets around nothing but a stop or a dash add no word.
    return [part for part in _BRACKETED.findall(text) if part.strip("[]() .,!?…-")]


def is_a_direction(part: str) -> bool:
    """Parentheses and asterisks are often around spoken words, so they count only if they name a sound."""
    return part[0] not in "(（*" or (len(part.split()) <= MOST_WORDS and names_a_sound(part))


def is_only_directions(text: str) -> bool:
    directions = [part for part in bracketed(text) if is_a_direction(part)]
    return bool(directions) and sum(map(str.isalnum, text)) == sum(map(str.isalnum, "".join(directions)))
