"""Voice descriptions. The model knows a closed list of words, in English and in Chinese."""

import re

from voxkiln.runtime.engines.omnivoice.prompt import HAN
from voxkiln.runtime.errors import InputError, unknown

_ACCENTS = "american australian british canadian chinese indian japanese korean portuguese russian"
_DIALECTS = "东北 云南 四川 宁夏 桂林 河南 济南 甘肃 石家庄 贵州 陕西 青岛"
# Each trait's choices, as (English, Chinese). An accent exists only in English and a dialect only in Chinese.
_TRAITS: dict[str, list[tuple[str | None, str | None]]] = {
    "gender": [("male", "男"), ("female", "女")],
    "age": [
        ("child", "儿童"),
        ("teenager", "少年"),
        ("young adult", "青年"),
        ("middle-aged", "中年"),
        ("elderly", "老年"),
    ],
    "pitch": [
        ("very low pitch", "极低音调"),
        ("low pitch", "低音调"),
        ("moderate pitch", "中音调"),
        ("high pitch", "高音调"),
        ("very high pitch", "极高音调"),
    ],
    "style": [("whisper", "耳语")],
    "accent or dialect": [
        *((f"{name} accent", None) for name in _ACCENTS.split()),
        *((None, f"{name}话") for name in _DIALECTS.split()),
    ],
}
WORDS = {word: (trait, pair) for trait, pairs in _TRAITS.items() for pair in pairs for word in pair if word}


def instruction(description: str | None, text: str) -> str | None:
    """`description` as the model saw it in training: in Chinese for a Chinese text, unless it names an accent."""
    chosen: dict[str, tuple[str | None, str | None]] = {}
    for word in filter(None, (" ".join(part.lower().split()) for part in re.split("[,，]", description or ""))):
        if word not in WORDS:
            raise unknown("instruct word", word, WORDS)
        trait, pair = WORDS[word]
        if chosen.setdefault(trait, pair) != pair:
            raise InputError(f"instruct={description} names more than one {trait}. Keep one.")
    english, chinese = ([name for pair in chosen.values() if (name := pair[side])] for side in (0, 1))
    in_chinese = len(chinese) == len(chosen) and (len(english) < len(chosen) or HAN.search(text))
    return ("，".join(chinese) if in_chinese else ", ".join(english)) or None
