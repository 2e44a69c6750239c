"""A clone's prepare stage: choose the clearest few minutes of a corpus, or of plain recordings."""

import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from voxkiln.runtime.audio.files import read_audio
from voxkiln.runtime.console import counted, duration, note, progress, warn
from voxkiln.runtime.engines.kokoro.package import MOST_SYMBOLS, SAMPLE_RATE
from voxkiln.runtime.engines.kokoro.pieces import pieces
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.storage import digest, hard_link
from voxkiln.runtime.text import inline
from voxkiln.runtime.text.inventory import Inventory, ReadingSettings
from voxkiln.runtime.text.kokoro import EXTRAS, alphabetic, front_end
from voxkiln.runtime.text.lexicon import Lexicon
from voxkiln.runtime.text.normaliser import Normaliser
from voxkiln.runtime.text.scripts import own_script_only, scripts_of
from voxkiln.train.clone.choosing import Candidate, clearest, require_enough_speech, require_one_speaker
from voxkiln.train.clone.options import PrepareOptions
from voxkiln.train.corpus.layouts.locating import find_listing
from voxkiln.train.corpus.loose_audio import audio_in
from voxkiln.train.corpus.metadata import find_metadata, read_corpus
from voxkiln.train.corpus.options import ClipRules
from voxkiln.train.corpus.screening import Accepted, screen
from voxkiln.train.data.prepared import Clip, Prepared
from voxkiln.train.kokoro.config import VOCABULARY
from voxkiln.train.segmenting import cutting
from voxkiln.train.segmenting.cutting import Stretch
from voxkiln.train.segmenting.segmenting import SegmentOptions, segment
from voxkiln.train.segmenting.tracks import read_track
from voxkiln.train.segmenting.writing import write_corpus

REJECTIONS_SHOWN = 5
# Of the speech, this share is held out, in at most this many clips.
HELD_OUT_SHARE, MOST_HELD_OUT = 0.15, 4
# More is transcribed than will be used, since some clips are then rejected.
SPARE = 1.2
# Kokoro already knows how to say single letters and digits, and they show little of a voice.
SHORTEST_SECONDS = 0.5


def prepare(options: PrepareOptions, out: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        # With text=, the text files beside the recordings may be its scripts, so they do not make a corpus.
        is_corpus = (find_listing if options.text else find_metadata)(options.data, options.metadata.file) is not None
        if is_corpus and options.text:
            raise InputError(f"{options.data} is a corpus, which has its own transcripts. Leave text= out.")
        accepted = _accepted(options.data if is_corpus else _segmented(options, Path(scratch)), options)
    candidates = [Candidate(entry.samples / SAMPLE_RATE, partial(read_audio, entry.audio)) for entry in accepted]
    require_enough_speech(candidates, options.data)
    if is_corpus and options.check_speakers:
        require_one_speaker(candidates, options.data)
    chosen = [accepted[index] for index in clearest(candidates, 60 * options.max_minutes)]
    held_out = _held_out(chosen)
    (out / "audio").mkdir()
    for audio in {entry.audio for entry in chosen}:
        hard_link(audio, out / "audio" / audio.name)
    prepared = Prepared(
        folder=out,
        sample_rate=SAMPLE_RATE,
        language=options.language,
        phonemizer="kokoro",
        phonemizer_language=options.language,
        clips=[
            Clip(
                id=entry.row.id,
                text=entry.row.text,
                symbols=entry.symbols,
                audio=f"audio/{entry.audio.name}",
                samples=entry.samples,
                held_out=entry in held_out,
            )
            for entry in chosen
        ],
    )
    prepared.save()
    note(
        f"  using {len(chosen)} of {counted(len(accepted), 'clip')} ({duration(prepared.seconds)}), "
        f"with {len(held_out)} held out"
    )


def _segmented(options: PrepareOptions, scratch: Path) -> Path:
    """Make a corpus of the recordings. Checks on the audio alone run first, before Whisper is downloaded."""
    files = audio_in(options.data, videos=True) if options.data.is_dir() else [options.data]
    if not files:
        raise InputError(f"{options.data} holds neither recordings nor a metadata.csv. Give a recording or a corpus.")
    numbered = progress(enumerate(files), "reading recordings", len(files))
    tracks = [read_track(file, scratch / f"{number}.f32") for number, file in numbered]
    speech = [_candidate(stretch) for stretch in cutting.stretches(cutting.speech_regions(tracks), [])]
    require_enough_speech(speech, options.data)
    if options.check_speakers:
        require_one_speaker(speech, options.data)

    def worth_hearing(clips: Sequence[Stretch]) -> list[Stretch]:
        return [clips[index] for index in clearest([*map(_candidate, clips)], SPARE * 60 * options.max_minutes)]

    corpus = scratch / "corpus"
    keys = SegmentOptions(
        language=options.language,
        out=corpus,
        text=options.text,
        encoding=options.metadata.encoding,
        whisper=options.whisper,
        # A clone is of one speaker, which was checked above.
        find_turns=False,
        device=options.device,
    )
    result = segment(files, keys, scratch, choose=worth_hearing)
    if not result.clips:
        reason = result.stretches[0].left_out
        raise InputError(f"No clip could be made of {options.data}: {reason}. Check text= and language=.")
    write_corpus(result, corpus)
    return corpus


def _candidate(stretch: Stretch) -> Candidate:
    track, start, end = stretch.track, stretch.start, stretch.end
    return Candidate(end - start, lambda: (track.audio(start, end), track.sample_rate))


def _accepted(folder: Path, options: PrepareOptions) -> list[Accepted]:
    corpus = read_corpus(folder, options.metadata if folder == options.data else None)
    if len(speakers := sorted({row.speaker for row in corpus.rows if row.speaker})) > 1:
        raise InputError(
            f"{corpus.metadata} names {len(speakers)} speakers, but a clone has only one speaker.\n"
            f"Add metadata.speakers={speakers[0]} to choose one, or use `voxkiln build voice` for them all."
        )
    # A text that does not fit its recording is found later and more reliably, by aligning the two.
    rules = ClipRules(sample_rate=SAMPLE_RATE, min_seconds=SHORTEST_SECONDS, check_fit=False)
    screening = screen(corpus, rules, _transcript_reader(options))
    for rejection in screening.rejected[:REJECTIONS_SHOWN]:
        warn(f"rejected {rejection}")
    if len(screening.rejected) > REJECTIONS_SHOWN:
        warn(f"{len(screening.rejected) - REJECTIONS_SHOWN} more rows were rejected")
    return screening.accepted


def _transcript_reader(options: PrepareOptions) -> Callable[[str], str]:
    """Text to symbols, as the clone will be fed when it speaks."""
    language, inventory = options.language, Inventory(VOCABULARY, ipa=True)
    lexicon = Lexicon.read(options.lexicon) if options.lexicon else None

    def model_symbols(phonemes: str) -> str:
        return inline.require_known(alphabetic.model_symbols(phonemes, language), VOCABULARY, phonemes)

    if lexicon:
        lexicon.check(model_symbols)
    normalise = Normaliser(language, lexicon)
    to_symbols = partial(inline.spliced, read=front_end(language), own=model_symbols, in_context=language not in EXTRAS)

    def read(text: str) -> str:
        words = own_script_only(inline.PAUSE.sub(" ", normalise(text)), scripts_of(language), skip=False)
        lines = pieces(words, to_symbols, inventory, MOST_SYMBOLS, ReadingSettings())
        if len(symbols := " ".join(line.phonemes or "" for line in lines)) > MOST_SYMBOLS:
            raise InputError(f"its text is {len(symbols)} symbols, and Kokoro takes {MOST_SYMBOLS}; split the clip")
        return symbols

    return read


def _held_out(chosen: Sequence[Accepted]) -> list[Accepted]:
    """A hash of the id chooses among the clips that fit in the share. If none fits, the shortest is held out."""
    room = HELD_OUT_SHARE * sum(entry.samples for entry in chosen)
    held_out: list[Accepted] = []
    for entry in sorted(chosen, key=lambda entry: digest(entry.row.id)):
        if entry.samples <= room and len(held_out) < MOST_HELD_OUT:
            held_out.append(entry)
            room -= entry.samples
    return held_out or sorted(chosen, key=lambda entry: entry.samples)[: len(chosen) > 1]
