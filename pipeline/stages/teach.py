"""A corpus that another voice speaks, for when there are no recordings."""

from collections.abc import Iterator
from importlib import resources
from pathlib import Path

from pydantic import Field, PositiveInt

from voxkiln.eval.options import EvalOptions
from voxkiln.eval.scorers.suite import Scorers
from voxkiln.eval.text.accuracy import character_errors
from voxkiln.export.vits.naming import binds_speech
from voxkiln.runtime import Speaker, Speech, load
from voxkiln.runtime.audio.files import read_audio
from voxkiln.runtime.bundle.bare import BareVoice
from voxkiln.runtime.bundle.history import Terms
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.console import note, progress, warn
from voxkiln.runtime.engines.vits import catalogue
from voxkiln.runtime.engines.vits.layout import MODEL
from voxkiln.runtime.errors import InputError, Unspeakable, first_line
from voxkiln.runtime.options import DeviceChoice, ExistingPath, Options, PathOrName
from voxkiln.runtime.storage import write_json
from voxkiln.runtime.text.files import read_lines
from voxkiln.runtime.text.language_codes import without_region
from voxkiln.runtime.text.normaliser import Normaliser
from voxkiln.runtime.text.splitting import BREAKS, PROSE_SENTENCE_END, split_to_fit
from voxkiln.train.corpus.metadata import METADATA, SYNTHETIC_NOTICE, TERMS
from voxkiln.train.importing.history import card_terms

# The largest character error rate of a clip that is kept. A dropped or garbled word exceeds it.
LARGEST_ERROR = 0.08
# About 14 s of speech.
LONGEST_TEXT = 200
DROPPED_SHOWN = 10


class TeacherKeys(Options):
    teacher: PathOrName | None
    # One of the teacher's voices, a blend, or a recording for the teacher to clone.
    teacher_voice: PathOrName | None
    sentences: ExistingPath | None
    teacher_clips: PositiveInt | None
    teacher_check: bool


class TeachOptions(TeacherKeys):
    language: str
    revision: str | None
    whisper: PathOrName | None
    device: DeviceChoice = Field("auto", exclude=True)


def run(options: TeachOptions, out: Path) -> None:
    texts, teacher = texts_for(options.sentences, options.language)[: options.teacher_clips], options.teacher
    assert teacher is not None
    if isinstance(teacher, str) and catalogue.is_name(teacher):
        teacher = catalogue.download(teacher, options.revision)[0]
    (out / "wavs").mkdir()
    kept, dropped = {}, []
    with load(teacher) as speaker:
        voice = str(options.teacher_voice) if options.teacher_voice else None
        for number, text in enumerate(progress(texts, "speaking the corpus", len(texts))):
            try:
                speech = speaker.speak(text, voice=voice, language=options.language, seed=number, loudness="model")
                speech.save(_file(out, number))
                kept[number] = text
            except Unspeakable as error:
                dropped.append(f"{text[:40]!r}: {first_line(error)}")
        name = _name(speaker)
        write_json(out / TERMS, [terms.model_dump() for terms in _terms(speaker.bundle, name)])
    for number, heard in list(_misheard(kept, out, options)):
        dropped.append(f"{kept.pop(number)[:40]!r}: Whisper heard {heard!r}")
        _file(out, number).unlink()
    for reason in dropped[:DROPPED_SHOWN]:
        note(f"  dropped {reason}")
    if not kept:
        raise InputError(f"None of the {len(texts)} clips of {name} says its text. Check the teacher and language=.")
    note(f"  {len(kept)} clips kept, {len(dropped)} dropped")
    (out / METADATA).write_text("".join(f"{number:03}|{text}\n" for number, text in kept.items()), "utf-8")
    (out / SYNTHETIC_NOTICE).write_text(f"{name}\n", "utf-8")


def texts_for(sentences: Path | None, language: str) -> list[str]:
    """A line that is too long for a clip is cut at its sentences."""
    if sentences is None:
        if without_region(language) != "en":
            raise InputError(f"A teacher of {language} needs something to say. Add sentences=FILE, with one a line.")
        return (resources.files("voxkiln.configs") / "demo_corpus.txt").read_text("utf-8").splitlines()
    lines = (" ".join(line.replace("|", " ").split()) for _, line in read_lines(sentences))
    breaks = (PROSE_SENTENCE_END, *BREAKS[1:])
    pieces = (
        piece for line in lines for piece in split_to_fit(line, lambda p: len(p.encode()) <= LONGEST_TEXT, breaks)
    )
    if not (texts := [piece.strip() for piece in pieces if any(map(str.isalnum, piece))]):
        raise InputError(f"{sentences} has no words. Write one sentence a line.")
    return texts


def _file(out: Path, number: int) -> Path:
    return out / "wavs" / f"{number:03}.wav"


def _name(speaker: Speaker) -> str:
    manifest = speaker.bundle.manifest
    name = str(manifest.release.name or manifest.source.get("name") or manifest.family)
    return f"{name} (stand-in: random weights)" if speaker.bundle.stand_in else name


def _terms(bundle: Bundle, name: str) -> Iterator[Terms]:
    if isinstance(bundle, BareVoice):
        card = bundle.file(MODEL).with_name(catalogue.MODEL_CARD)
        yield card_terms(name, card.read_text("utf-8", "replace") if card.is_file() else None).model_copy(
            update={"covers": f"the teacher {name}"}
        )
    for licence in filter(binds_speech, bundle.manifest.licences):
        text = bundle.file(licence.file).read_text("utf-8", "replace") if licence.file else None
        covers, file = f"the teacher {name}: {licence.covers}", Path(licence.file or "LICENSE").name
        yield Terms(covers=covers, terms=licence.terms, text=text, file=file)


def _misheard(texts: dict[int, str], out: Path, options: TeachOptions) -> Iterator[tuple[int, str]]:
    if not options.teacher_check:
        return
    scorers, language = Scorers(EvalOptions(whisper=options.whisper, device=options.device)), options.language
    if isinstance(whisper := scorers.recogniser_for(language), str):
        warn(f"the teacher's clips are not checked: {whisper}")
        return
    clips = (Speech(*read_audio(_file(out, number))) for number in texts)
    heard, normalise = (
        progress(scorers.heard_each(whisper, clips, language), "listening", len(texts)),
        Normaliser(language),
    )
    for (number, text), words in zip(texts.items(), heard, strict=True):
        errors = character_errors(normalise(text), normalise(words), language)
        if errors.edits > max(2, LARGEST_ERROR * errors.length):
            yield number, words
