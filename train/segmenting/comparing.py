"""Hold each clip's text against what Whisper heard: mend what the two settle, and name the words that still differ."""

from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import groupby, pairwise
from operator import itemgetter

from voxkiln.eval.scores import Errors
from voxkiln.eval.text.accuracy import character_errors, differences
from voxkiln.eval.text.languages import SCORED_BY_CHARACTER, base_language
from voxkiln.eval.text.normalisation import normalise
from voxkiln.runtime.text import espeak
from voxkiln.runtime.text.normaliser import Normaliser
from voxkiln.train.segmenting.cutting import Stretch
from voxkiln.train.segmenting.script import Script, Unspoken, joined

# Words differ if this many of their sounds do, and this share, or if all do. Whisper's slips mostly sound alike.
FEWEST_SOUNDS, LEAST_SHARE = 3, 0.5
# Where Whisper was unsure of what it wrote, as it is of a foreign name, more has to differ.
LEAST_SHARE_IF_UNSURE = 0.75
# Words that may move from one clip to the next.
MOST_MOVED = 4
_NOT_SOUNDS = str.maketrans("", "", "ˈˌː ")
# Whisper is unsure of a word if it gave one of its tokens a lower probability than this.
LEAST_CHANCE = 0.4

# Each token of a transcript, with its probability.
Chances = list[tuple[str, float]]


def unsure_words(chances: Chances) -> list[str]:
    """Whisper's doubts about punctuation do not count."""
    words: list[tuple[str, float]] = []
    for token, chance in chances:
        # A token may be part of a letter's bytes, which decodes as the replacement character.
        chance = chance if any(letter.isalnum() or letter == "\ufffd" for letter in token) else 1.0
        text, least = words.pop() if words and not token.startswith(" ") else ("", 1.0)
        words.append((text + token, min(least, chance)))
    return [text.replace("\ufffd", "").strip(' .,;:!?"')[:40] for text, least in words if least < LEAST_CHANCE]


class Comparison:
    def __init__(self, script: Script, language: str, voice: str | None) -> None:
        """`voice` is eSpeak's for the language. Without one, letters stand for sounds."""
        self._script, self.language, self._normalise = script, language, Normaliser(language)
        self._by_character = base_language(language) in SCORED_BY_CHARACTER
        self._voice = None if self._by_character else voice
        # What was taken out of the text, and turned out to be spoken.
        self.spoken: set[Unspoken] = set()

    def errors(self, text: str, heard: str) -> Errors:
        return character_errors(self._normalise(text), self._normalise(heard), self.language)

    def mend(self, clips: Sequence[Stretch], heard: Sequence[str]) -> None:
        """Move words to the clip that says them, and put back a name or a bracket that is spoken after all."""
        for pair in pairwise(zip(clips, heard, strict=True)):
            self._move_words(*pair[0], *pair[1])
        for clip, said in zip(clips, heard, strict=True):
            for part in self._script.unspoken_around(clip.words):
                if part.kind != "song" and part not in self.spoken:
                    with_it = self._text(clip.words, part)
                    gain = self.errors(clip.text, said).edits - self.errors(with_it, said).edits
                    if 2 * gain > sum(map(str.isalnum, part.word.text)):
                        clip.text = with_it
                        self.spoken.add(part)

    def _move_words(self, first: Stretch, first_heard: str, second: Stretch, second_heard: str) -> None:
        """The words move only if that brings both clips nearer to what was heard."""

        def edits(cut: int) -> tuple[int, int]:
            before, after = self._text(range(first.words.start, cut)), self._text(range(cut, second.words.stop))
            return self.errors(before, first_heard).edits, self.errors(after, second_heard).edits

        if (cut := first.words.stop) != second.words.start or not all(now := edits(cut)):
            return
        others = range(max(first.words.start + 1, cut - MOST_MOVED), min(second.words.stop, cut + MOST_MOVED + 1))
        better = [(sum(then), at) for at in others if (then := edits(at))[0] < now[0] and then[1] < now[1]]
        if better:
            cut = min(better)[1]
            first.words, second.words = range(first.words.start, cut), range(cut, second.words.stop)
            first.text, second.text = self._text(first.words), self._text(second.words)

    def _text(self, span: range, restored: Unspoken | None = None) -> str:
        words = self._script.words[span.start : span.stop]
        for part in reversed(self._script.unspoken_around(span) if restored else ()):
            if part == restored or (part in self.spoken and span.start < part.place < span.stop):
                words.insert(part.place - span.start, part.word)
        return joined(words)

    def doubt(self, text: str, heard: str, unsure: Sequence[str]) -> str | None:
        """The words that differ by more than their spelling."""
        guessed, found = {word for each in unsure for word in normalise(each, self.language).split()}, []
        for meant, said in self._aligned(text, heard):
            share = LEAST_SHARE if guessed.isdisjoint(said.split()) else LEAST_SHARE_IF_UNSURE
            if meant != said and self._sound_different(meant, said, share):
                found.append(f"no {meant!r}" if not said else f"{said!r} for {meant!r}" if meant else f"{said!r} too")
        return f"Whisper heard {', and '.join(found)}" if found else None

    def _aligned(self, text: str, heard: str) -> list[tuple[str, str]]:
        """Runs of words that are the same, and runs that differ. A short word between two may match by chance."""
        spans, gap = (
            differences(self._normalise(text), self._normalise(heard), self.language),
            "" if self._by_character else " ",
        )
        same = (
            span.meant == span.heard and (self._by_character or len(span.meant) > 3 or index in (0, len(spans) - 1))
            for index, span in enumerate(spans)
        )
        runs = ([span for _, span in run] for _, run in groupby(zip(same, spans, strict=True), itemgetter(0)))
        return [
            (gap.join(span.meant for span in run if span.meant), gap.join(span.heard for span in run if span.heard))
            for run in runs
        ]

    def _sound_different(self, meant: str, said: str, least_share: float) -> bool:
        # Two long numbers may differ in few of their sounds.
        if meant.isdecimal() and said.isdecimal():
            return True
        first, second = self._sounds(meant), self._sounds(said)
        shared = sum(block.size for block in SequenceMatcher(None, first, second, False).get_matching_blocks())
        longer = max(len(first), len(second))
        # Chinese characters that differ often sound the same, so one alone shows nothing.
        if self._by_character:
            return longer - shared >= max(2, least_share * longer)
        return (longer > 0 and not shared) or longer - shared >= max(FEWEST_SOUNDS, least_share * longer)

    def _sounds(self, words: str) -> str:
        if words and self._voice:
            words = "".join(clause.phonemes for clause in espeak.clauses(words, self._voice))
        return words.translate(_NOT_SOUNDS)
