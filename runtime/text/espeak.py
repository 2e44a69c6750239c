"""eSpeak NG through its bundled library. The library has one global state, so calls take turns."""

import ctypes
import os
import re
import threading
from dataclasses import dataclass
from functools import cache
from itertools import count, takewhile

import espeakng_loader

from voxkiln.runtime.errors import InputError, unknown
from voxkiln.runtime.text.language_codes import normal_code
from voxkiln.runtime.text.splitting import WORD_END, split_to_fit

_LOCK = threading.RLock()
_NO_AUDIO_DEVICE, _NEVER_EXIT = 2, 0x8000
_UTF8, _IPA, _TIED = 1, 2, 1 << 7
_BY_CHARACTER = 1
_IGNORE_AUDIO = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p)(lambda *_: 0)
_ON_PHONEMES = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_char_p)
_SEPARATOR = "\t"
_SLOT_END = re.compile("([ \t])")
_LANGUAGE_SWITCH = re.compile(r"\([^)]*\)")
# eSpeak holds 200 phonemes of a word, and 1,000 phonemes and 300 words of a clause. Its own pauses and marks count
# too, so these, in characters of IPA, leave room.
LONGEST_WORD, LONGEST_CLAUSE, MOST_WORDS = 110, 700, 200
_ANY_WORD = re.compile(r"[^\W_]+|\S")
_LATE_DECIMALS = re.compile(r"(?<=[.,]\d{10})\d{3,}")
_JOINT = re.compile(r"[-/_]+")


@dataclass(frozen=True)
class Clause:
    # With the punctuation that ended it, which eSpeak leaves out of the phonemes.
    text: str
    phonemes: str


class _Voice(ctypes.Structure):
    _fields_ = (("name", ctypes.c_char_p), ("languages", ctypes.c_void_p), ("identifier", ctypes.c_char_p))


@cache
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL(espeakng_loader.get_library_path())
    data = espeakng_loader.get_data_path()
    if library.espeak_Initialize(_NO_AUDIO_DEVICE, 0, data.encode(), _NEVER_EXIT) <= 0:
        raise InputError(
            f"eSpeak NG cannot load its data from {data}. "
            "It needs a path under 160 characters: install voxkiln in a shorter one."
        )
    library.espeak_Info.restype = ctypes.c_char_p
    library.espeak_TextToPhonemes.restype = ctypes.c_char_p
    library.espeak_ListVoices.restype = ctypes.POINTER(ctypes.POINTER(_Voice))
    return library


def version() -> str:
    with _LOCK:
        return str(_library().espeak_Info(None).decode())


@cache
def _voices_by_code() -> dict[str, str]:
    ranked: list[tuple[int, str, str]] = []
    with _LOCK:
        listing = _library().espeak_ListVoices(None)
        for pointer in takewhile(bool, (listing[index] for index in count())):
            name = re.split(r"[/\\]", pointer.contents.identifier.decode())[-1].lower()
            ranked.append((0, name, name))
            # A run of (priority byte, code, NUL), ended by a zero priority.
            address = pointer.contents.languages
            while entry := ctypes.string_at(address):
                ranked.append((entry[0], entry[1:].decode().lower(), name))
                address += len(entry) + 1
    return {code: name for _, code, name in sorted(ranked, reverse=True)}


def voice_for(language: str) -> str:
    """eSpeak's own name for a language code: `en_GB` is `en`, `de-DE` is `de`, `no` is `nb`, `roa/fr` is `fr`."""
    voices = _voices_by_code()
    code = normal_code(language).rpartition("/")[2]
    if voice := voices.get(code) or voices.get(re.sub(r"-[a-z]{2}$", "", code)):
        return voice
    raise unknown("language", language, set(voices.values()))


def within_buffers(text: str, language: str) -> str:
    """The same words, with a break wherever a word or a clause would be too long for eSpeak, which drops the rest."""

    def words_fit(piece: str) -> bool:
        return all(len(word) < LONGEST_WORD for clause in clauses(piece, language) for word in clause.phonemes.split())

    def clause_fits(clause: Clause) -> bool:
        return len(clause.phonemes) < LONGEST_CLAUSE and len(_ANY_WORD.findall(clause.text)) < MOST_WORDS

    def broken(word: re.Match[str]) -> str:
        if words_fit(word[0]):
            return word[0]
        # Halves of a long code would be read as two huge numbers.
        spelt = re.sub(r"(?<=\d)(?=\d)", " ", word[0]).split()
        return " ".join(piece for part in spelt for piece in split_to_fit(part, words_fit, (_JOINT,)))

    def mended(clause: Clause) -> str:
        if clause_fits(clause) and max(map(len, clause.phonemes.split()), default=0) < LONGEST_WORD:
            return clause.text
        spaced = re.sub(r"\S+", broken, clause.text)
        pieces = split_to_fit(spaced, lambda piece: all(map(clause_fits, clauses(piece, language))), (WORD_END, _JOINT))
        # An empty line ends a clause, and adds no punctuation.
        return "".join(f"{piece}\n\n" for piece in pieces)

    # Decimals share one word's buffer, though they come out as many words.
    text = _LATE_DECIMALS.sub(lambda digits: "".join(f" {digit}" for digit in digits[0]), text)
    return "".join(map(mended, clauses(text, language)))


def clauses(text: str, language: str, tie: str | None = None) -> list[Clause]:
    """IPA with stress marks, clause by clause. `tie` goes between the letters of one phoneme."""
    return _translate(text, language, _IPA | (_TIED | ord(tie) << 8 if tie else 0))


def as_printed(text: str, language: str) -> list[str]:
    """The lines of `espeak-ng -q --ipa`. That speaks the text, and so stresses some clauses unlike `clauses`."""
    lines: list[str] = []

    def collect(line: bytes) -> int:
        lines.append(line.decode(errors="ignore"))
        return 0

    library, source, listen = _library(), _as_source(text), _ON_PHONEMES(collect)
    with _LOCK:
        _select(voice_for(language))
        library.espeak_SetSynthCallback(_IGNORE_AUDIO)
        library.espeak_SetPhonemeTrace(_IPA, _nowhere())
        library.espeak_SetPhonemeCallback(listen)
        library.espeak_Synth(source, ctypes.c_size_t(len(source) + 1), 0, _BY_CHARACTER, 0, _UTF8, None, None)
        library.espeak_SetPhonemeCallback(None)
    return lines


@cache
def _nowhere() -> ctypes.c_void_p:
    """A C stream for eSpeak to print on. It would take standard error."""
    fopen = ctypes.CDLL("ucrtbase" if os.name == "nt" else None).fopen
    fopen.restype = ctypes.c_void_p
    return ctypes.c_void_p(fopen(os.devnull.encode(), b"w"))


def _as_source(text: str) -> bytes:
    # NUL would end the text early, and 0x01 starts an embedded command.
    return re.sub("[\x00\x01]", " ", text).encode(errors="replace")


def clauses_with_glides(text: str, language: str) -> list[Clause]:
    """As `clauses`, but the linking glide of "the evening", which 1.52 hides in IPA, is written as ʲ."""
    separated = ord(_SEPARATOR) << 8
    found = []
    for ipa, names in zip(
        _translate(text, language, _IPA | separated), _translate(text, language, separated), strict=True
    ):
        slots, labels = _SLOT_END.split(ipa.phonemes), _SLOT_END.split(names.phonemes)
        for index, slot in enumerate(slots):
            # In Polish the glide after a consonant is written, and has no slot of its own.
            if len(labels) > len(slots) and slot.endswith("ʲ") and labels[index + 2 : index + 3] == [";"]:
                del labels[index + 1 : index + 3]
        if len(slots) == len(labels):
            slots = [slot or ("ʲ" if label == ";" else "") for slot, label in zip(slots, labels, strict=True)]
        found.append(Clause(ipa.text, "".join(slots).replace(_SEPARATOR, "")))
    return found


def _translate(text: str, language: str, mode: int) -> list[Clause]:
    voice = voice_for(language)
    source = _as_source(text)
    buffer = ctypes.create_string_buffer(source)
    cursor = ctypes.c_void_p(ctypes.addressof(buffer))
    found, start = [], 0
    with _LOCK:
        _select(voice)
        while cursor.value:
            phonemes = _library().espeak_TextToPhonemes(ctypes.byref(cursor), _UTF8, mode) or b""
            end = len(source)
            if cursor.value:
                # eSpeak has read one character of the next clause.
                end = max(start, min(end, cursor.value - ctypes.addressof(buffer)) - 1)
                while end > start and source[end] & 0xC0 == 0x80:
                    end -= 1
            spoken = _LANGUAGE_SWITCH.sub("", phonemes.decode(errors="ignore"))
            found.append(Clause(source[start:end].decode(), spoken))
            start = end
    return found


_selected = ""


def _select(voice: str) -> None:
    # Selecting a voice reads its dictionary from disk, so skip it when nothing changes.
    global _selected
    if voice != _selected:
        _selected = ""
        if _library().espeak_SetVoiceByName(voice.encode()) != 0:
            raise InputError(f"eSpeak NG cannot load its voice {voice}. Reinstall espeakng-loader.")
        _selected = voice
