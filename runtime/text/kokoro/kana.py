"""Kana to Kokoro's IPA, and numbers to kana."""

import re

# A column of the syllabary, then its sounds.
_PLAIN = {
    "あいうえお": "a i ɯ e o",
    "ぁぃぅぇぉ": "a i ɯ e o",
    "かきくけこゕゖ": "ka kʲi kɯ ke ko ka ke",
    "がぎぐげご": "ɡa ɡʲi ɡɯ ɡe ɡo",
    "さしすせそ": "sa ɕi sɨ se so",
    "ざじずぜぞ": "ʣa ʥi zɨ ʣe ʣo",
    "たちつてと": "ta ʨi ʦɨ te to",
    "だぢづでど": "da ʥi zɨ de do",
    "なにぬねの": "na ɲi nɯ ne no",
    "はひふへほ": "ha çi ɸɯ he ho",
    "ばびぶべぼ": "ba bʲi bɯ be bo",
    "ぱぴぷぺぽ": "pa pʲi pɯ pe po",
    "まみむめも": "ma mʲi mɯ me mo",
    "やゆよゃゅょ": "ja jɯ jo ja jɯ jo",
    "らりるれろ": "ɾa ɾʲi ɾɯ ɾe ɾo",
    "わゐゑをゎ": "βa i e o βa",
    "ヷヸゔヹヺ": "va vʲi vɯ ve vo",
}
_SINGLE = {kana: ipa for column, sounds in _PLAIN.items() for kana, ipa in zip(column, sounds.split(), strict=True)}
_SMALL_VOWELS = dict(zip("ぁぃぅぇぉゃゅょ", "aiɯeoaɨo", strict=True))
# A kana, the small kana that can follow it, and the consonant that they then share.
_BLENDS = (
    *((kana, "ゃゅょ", _SINGLE[kana][:-1]) for kana in "ぎぢびぴみり"),
    *((kana, "ゃゅょぇ", _SINGLE[kana][:-1]) for kana in "きしじちにひ"),
    ("い", "ぇ", "j"),
    ("う", "ぃぇぉ", "β"),
    ("く", "ぁぃぇぉ", "kᵝ"),
    ("ぐ", "ぁぃぇぉ", "ɡᵝ"),
    ("つ", "ぁぇぉ", "ʦ"),
    ("つ", "ぃ", "ʦʲ"),
    ("て", "ぃゅ", "tʲ"),
    ("で", "ぃゅ", "dʲ"),
    ("と", "ぅ", "t"),
    ("ど", "ぅ", "d"),
    ("ふ", "ぁぇぉ", "ɸ"),
    ("ふ", "ぃゅょ", "ɸʲ"),
    ("ゔ", "ぁぇぉ", "v"),
    ("ゔ", "ぃ", "vʲ"),
    ("ゔ", "ゅょ", "bʲ"),
)
_MARKS = dict(zip("。、，？！：；「」『』«»（）《》【】・～〜—", ".,,?!:;“”“”“”()()[] ———", strict=True))
# Every spelling with a fixed sound. っ, ん and ー depend on their neighbours.
SOUNDS = (
    _SINGLE
    | {kana + small: onset + _SMALL_VOWELS[small] for kana, smalls, onset in _BLENDS for small in smalls}
    | _MARKS
    | {"\u3099": "", "\u309a": ""}
)
_MORA = re.compile(f"[^っんー{''.join(_SMALL_VOWELS)}][{''.join(_SMALL_VOWELS)}]|.")
# ん takes the place of articulation of the consonant after it.
_NASALS = {"m": "mpb", "ŋ": "kɡ", "ɲ": "ɲʨʥ", "n": "ntdɾz"}
_NASAL_BEFORE = {onset: nasal for nasal, onsets in _NASALS.items() for onset in onsets}
_TO_HIRAGANA = {code: code - 0x60 for code in (*range(ord("ァ"), ord("ヶ") + 1), ord("ヽ"), ord("ヾ"))}

_DIGITS = ("ゼロ", "いち", "に", "さん", "よん", "ご", "ろく", "なな", "はち", "きゅう")
_PLACES = ((1000, "せん"), (100, "ひゃく"), (10, "じゅう"), (1, ""))
_IRREGULAR = {300: "さんびゃく", 600: "ろっぴゃく", 800: "はっぴゃく", 3000: "さんぜん", 8000: "はっせん"}
_MYRIADS = ("", "まん", "おく", "ちょう")


def sounds_of(reading: str) -> str:
    """One word's kana as IPA. Anything else is left as it is."""
    morae = _MORA.findall(re.sub("(.)[ゝゞ]", r"\1\1", reading.translate(_TO_HIRAGANA)))
    return "".join(map(_sound, morae, [*morae[1:], " "]))


def _sound(mora: str, following: str) -> str:
    if mora == "ん":
        return _NASAL_BEFORE.get(SOUNDS.get(following[0], "")[:1], "ɴ")
    if mora in _SMALL_VOWELS:
        return ""
    if len(mora) == 2 and mora not in SOUNDS:
        return SOUNDS[mora[0]][:-1] + SOUNDS[mora[1]] if mora[0] in _SINGLE else _sound(mora[0], following)
    return {"っ": "ʔ", "ー": "ː"}.get(mora) or SOUNDS.get(mora, mora)


def number_in_kana(number: str) -> str:
    """Read digits, with optional commas and a decimal point. A number too long to name is read digit by digit."""
    whole, point, fraction = number.replace(",", "").partition(".")
    if len(whole) > 4 * len(_MYRIADS) or not int(whole):
        spoken = _one_by_one(whole)
    else:
        groups = [(int(whole) // 10_000**power % 10_000, name) for power, name in enumerate(_MYRIADS)]
        spoken = "".join(_below_myriad(group) + name for group, name in reversed(groups) if group)
        # A thousand is いっせん only inside a larger number.
        spoken = spoken.removeprefix("いっ") if int(whole) < 10_000 else spoken
    return f"{spoken}てん{_one_by_one(fraction)}" if point else spoken


def _one_by_one(digits: str) -> str:
    return "".join(_DIGITS[int(digit)] for digit in digits)


def _below_myriad(group: int) -> str:
    spoken = "いっ" if group // 1000 == 1 else ""
    for place, name in _PLACES:
        if digit := group // place % 10:
            spoken += _IRREGULAR.get(digit * place) or (name if digit == 1 and name else _DIGITS[digit] + name)
    return spoken
