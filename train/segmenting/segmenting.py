"""Choose the method that the text and the language allow, and account for every second and every word."""

import os
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path

from voxkiln.eval.options import SPEAKER_MODEL_REPO, EvalOptions
from voxkiln.eval.scorers.suite import Scorers
from voxkiln.eval.scorers.whisper import Whisper
from voxkiln.eval.side_by_side import side_by_side
from voxkiln.runtime import Speech
from voxkiln.runtime.audio.samples import fault_in
from voxkiln.runtime.console import note, progress, warn
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.options import DeviceChoice, ExistingPath, Options, parse
from voxkiln.runtime.text import espeak
from voxkiln.train.segmenting import cutting
from voxkiln.train.segmenting.aligning import align
from voxkiln.train.segmenting.comparing import Chances, Comparison, unsure_words
from voxkiln.train.segmenting.cutting import SpeechRegion, Stretch
from voxkiln.train.segmenting.rendering import render
from voxkiln.train.segmenting.script import Script, Unspoken, Word, joined, read_script
from voxkiln.train.segmenting.tracks import Track, read_track
from voxkiln.train.segmenting.turns import with_turns

# The character error rate at which a clip is left out. Whisper's own slips stay below it.
LARGEST_ERROR = 0.3
# The values of `Match.doubt` at which a clip is doubtful, and is left out.
DOUBTFUL_FIT, WORST_FIT = 0.45, 0.75
# Seconds by which a cue may be off.
DOUBTFUL_DELAY = 4
UNSPOKEN = {"name": "speakers' names", "sound": "descriptions of sounds", "song": "music"}


class SegmentOptions(Options):
    language: str
    out: Path
    text: ExistingPath | None = None
    encoding: str | None = None
    # The tier of a TextGrid that holds the words.
    tier: str | None = None
    # `auto` is base to check a text, and small to write one.
    whisper: str | None = "auto"
    # The language that eSpeak reads the text in, for one that it lacks.
    espeak: str | None = None
    # Whether to listen for a change of speaker. It needs the extra that Whisper needs, so None does so with Whisper.
    find_turns: bool | None = None
    # Where Whisper runs.
    device: DeviceChoice = "auto"


@dataclass(frozen=True)
class Unused:
    """Words of the text that are in no clip."""

    words: list[Word]
    reason: str


@dataclass(frozen=True)
class Segmentation:
    method: str
    machine_transcribed: bool
    tracks: list[Track]
    stretches: list[Stretch]
    words: list[Word]
    unused: list[Unused]

    @property
    def clips(self) -> list[Stretch]:
        return [stretch for stretch in self.stretches if not stretch.left_out]


def segment(
    files: Sequence[Path],
    options: SegmentOptions,
    scratch: Path,
    choose: Callable[[Sequence[Stretch]], Sequence[Stretch]] | None = None,
) -> Segmentation:
    """`choose` picks the clips that are wanted, before the recogniser spends time on any. The rest are dropped."""
    script = read_script(options.text, options.encoding, options.tier) if options.text else Script()
    words = script.words
    timed = bool(words) and words[0].seconds is not None
    if timed and len(files) > 1:
        raise InputError(f"{options.text} has the times of one recording. Segment each with its own subtitles.")
    voice = _espeak_voice(options, needed=bool(words) and not timed) if words else None
    size = ("base" if words else "small") if options.whisper == "auto" else options.whisper
    speaker_model = os.environ.get("VOXKILN_SPEAKER_MODEL", SPEAKER_MODEL_REPO)
    keys = {
        "whisper": size,
        "device": options.device,
        "speaker_model": None if speaker_model == "null" else speaker_model,
    }
    scorers = Scorers(parse(EvalOptions, keys))
    whisper = scorers.recogniser_for(options.language) if size else "whisper= is null"
    if isinstance(whisper, str) and not words:
        raise InputError(f"Nothing can transcribe the audio: {whisper}. Add text=FILE, with its script or subtitles.")

    numbered = progress(enumerate(files), "reading recordings", len(files))
    tracks = [read_track(file, scratch / f"{number}.f32") for number, file in numbered]
    if not (regions := cutting.speech_regions(tracks)):
        raise InputError(f"There is no speech in {files[0]}{' or the others' * (len(files) > 1)}.")
    if voice:
        rendering = render(words, options.language, voice)
        sounds = [track.cepstra[start:end] for track in tracks for start, end in track.regions]
        regions = cutting.with_matches(regions, align(sounds, rendering, words), rendering)
        method = f"aligned with eSpeak's rendering of the text, as {voice}"
    elif words:
        regions = cutting.with_cues(regions, words)
        method = "cut by the subtitles' times, since eSpeak lacks the language"
    if options.find_turns or (size and options.find_turns is None):
        if isinstance(model := scorers.speaker, str):
            warn(f"a clip may hold two speakers, since nothing can tell voices apart: {model}")
        else:
            regions = with_turns(regions, model)
    stretches = cutting.stretches(regions, words) if words else _whole_or_cut(regions, several=len(tracks) > 1)
    comparison = Comparison(script, options.language, voice)
    for stretch in stretches:
        stretch.text = joined(words[stretch.words.start : stretch.words.stop])
        _judge_fit(stretch, script, by_cues=bool(words) and not voice, alone=isinstance(whisper, str))
    if choose and (clips := [each for each in stretches if not each.left_out]):
        stretches = list(choose(clips))
    if isinstance(whisper, str):
        method += f"; not checked by a recogniser, since {whisper}"
    else:
        _listen([each for each in stretches if not each.left_out], scorers, whisper, comparison)
        method = f"{method}; checked by {whisper.name}" if words else f"machine-transcribed by {whisper.name}"
    note(f"  {method}")
    return Segmentation(
        method,
        not words,
        tracks,
        stretches,
        words,
        [*_unused(words, stretches), *_taken_out(script, comparison.spoken)],
    )


def _espeak_voice(options: SegmentOptions, *, needed: bool) -> str | None:
    try:
        return espeak.voice_for(options.espeak or options.language)
    except InputError:
        if options.espeak:
            raise
        if needed:
            raise InputError(
                f"eSpeak lacks the language {options.language}, and a script is aligned with eSpeak's speech. "
                "Add espeak=CODE for a language that is spelt alike, or give subtitles."
            ) from None
        return None


def _whole_or_cut(regions: Sequence[SpeechRegion], *, several: bool) -> list[Stretch]:
    """Cut the recordings into clips. Among several files, one that is short enough and in one voice stays whole."""
    found = []
    for _, group in groupby(regions, lambda region: id(region.track)):
        cut = cutting.stretches(own := list(group), [])
        is_a_clip = several and cut[-1].end - cut[0].start <= cutting.LONGEST and not any(r.starts_turn for r in own)
        found += [Stretch(own[0].track, cut[0].start, cut[-1].end)] if is_a_clip else cut
    return found


def _judge_fit(stretch: Stretch, script: Script, *, by_cues: bool, alone: bool) -> None:
    """Flag or leave out a stretch that fits its text badly. `alone` means that no recogniser will check it."""
    words = script.words
    if stretch.left_out or not stretch.words:
        stretch.left_out = stretch.left_out or (cutting.UNWRITTEN if words else None)
        return
    if alone and stretch.doubt > WORST_FIT:
        stretch.left_out = "it does not sound like its text"
    elif alone:
        stretch.doubts += ["it sounds only a little like its text"] * (stretch.doubt > DOUBTFUL_FIT)
        for edge, is_loose in zip(("start", "end"), stretch.loose_edges, strict=True):
            stretch.doubts += [f"its {edge} may have a word too many or too few"] * is_loose
        guesses = (part.word.text.strip() for part in script.unspoken_around(stretch.words) if not part.sure)
        stretch.doubts += (f"{guess!r} was taken out of its text, but may be spoken" for guess in guesses)
    if (cued := words[stretch.words.start].seconds) is not None and abs(cued - stretch.start) > DOUBTFUL_DELAY:
        stretch.doubts.append(
            f"its cue is {abs(cued - stretch.start):.0f} s {'late' if cued > stretch.start else 'early'}"
        )
    if by_cues and not 5 < sum(map(str.isalnum, stretch.text)) / (stretch.end - stretch.start) < 22:
        stretch.doubts.append("its text is an unusual length for its audio")


def _listen(clips: Sequence[Stretch], scorers: Scorers, whisper: Whisper, comparison: Comparison) -> None:
    """What Whisper hears is cached by the clip's samples, so a run that was killed goes on from there."""

    def hear(clip: Stretch) -> tuple[str, Chances]:
        speech, language = Speech(clip.track.audio(clip.start, clip.end), clip.track.sample_rate), comparison.language
        # Whisper invents words for silence.
        if fault_in(speech.samples):
            return "", []
        transcribe = partial(whisper.transcribe_with_chances, speech, language)
        return scorers.cached("Recogniser", f"{whisper.description}, with chances", speech, transcribe, language)

    results = list(progress(side_by_side(hear, clips), "listening to clips", len(clips)))
    if any(clip.words for clip in clips):
        comparison.mend(clips, [heard for heard, _ in results])
    for clip, (heard, chances) in zip(clips, results, strict=True):
        unsure = unsure_words(chances)
        if not clip.words:
            clip.text, rate = " ".join(heard.replace("|", " ").split()), len(heard.encode()) / (clip.end - clip.start)
            clip.left_out = None if any(map(str.isalnum, heard)) else "Whisper hears no words in it"
            clip.doubts += [] if 6 < rate < 60 else ["its transcript is an unusual length for its audio"]
            clip.doubts += [f"Whisper was unsure of {', '.join(map(repr, unsure))}"] if unsure else []
            continue
        errors = comparison.errors(clip.text, heard)
        if errors.edits > max(4, LARGEST_ERROR * errors.length):
            clip.left_out = f"Whisper heard {heard!r}"
        elif doubt := comparison.doubt(clip.text, heard, unsure):
            clip.doubts.append(doubt)


def _taken_out(script: Script, spoken: Collection[Unspoken]) -> Iterator[Unused]:
    """One entry for each kind, with each text once, so that a name on every line buries nothing."""
    for kind, what in UNSPOKEN.items():
        parts = {part.word.text: part.word for part in script.unspoken if part.kind == kind and part not in spoken}
        if parts:
            yield Unused(sorted(parts.values(), key=lambda word: word.line), f"it was taken for {what}")


def _unused(words: list[Word], stretches: Sequence[Stretch]) -> list[Unused]:
    reasons: list[str | None] = ["it was not found in the audio"] * len(words)
    for stretch in sorted(stretches, key=lambda stretch: not stretch.left_out):
        for index in stretch.words:
            reasons[index] = stretch.left_out and f"its audio is left out: {stretch.left_out}"
    groups = groupby(zip(reasons, words, strict=True), lambda pair: pair[0])
    return [Unused([word for _, word in group], reason) for reason, group in groups if reason]
