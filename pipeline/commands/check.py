"""`voxkiln check`: which rows of a corpus `prepare` would reject, and which accepted rows look doubtful."""

import json
from argparse import Namespace
from collections.abc import Iterator, Sequence
from importlib import resources
from pathlib import Path

from voxkiln.eval.options import EvalOptions
from voxkiln.eval.scorers.suite import Scorers
from voxkiln.eval.scorers.whisper import Whisper
from voxkiln.eval.text.accuracy import character_errors
from voxkiln.pipeline.building import compose_recipe
from voxkiln.pipeline.config.assignments import assignments
from voxkiln.pipeline.output.overlap import check_out
from voxkiln.pipeline.stages.wrong_texts import Transcribed, wrong_texts
from voxkiln.runtime import Speech
from voxkiln.runtime.audio.files import read_audio
from voxkiln.runtime.console import note, progress
from voxkiln.runtime.errors import CheckFailed, DownloadFailed, InputError, SetupError, first_line
from voxkiln.runtime.extras import require_extra
from voxkiln.runtime.options import parse
from voxkiln.runtime.storage import set_aside
from voxkiln.runtime.text.language_codes import normal_code, without_region
from voxkiln.train.adapt.requirements import ONE_SPEAKER
from voxkiln.train.corpus.conventions import chosen_front_end, dataset_voice, transcript_reader, with_dataset_language
from voxkiln.train.corpus.findings import Finding, coverage, findings, measure, shared_notes
from voxkiln.train.corpus.metadata import SYNTHETIC_NOTICE, read_corpus
from voxkiln.train.corpus.options import CorpusOptions
from voxkiln.train.corpus.prepare import why_it_stops
from voxkiln.train.corpus.screening import Accepted, screen
from voxkiln.train.corpus.survey import Survey

DEFAULT_OUT, PAGE = "out/check", "check.html"
# Whisper's own errors stay well below this share of a clip's characters.
LARGEST_CHARACTER_ERROR = 0.2


def run(arguments: Namespace) -> int:
    given = assignments(arguments.words)
    out, whisper = given.pop("out", None), given.pop("whisper", None)
    # whisper= has every clip transcribed. Without that key, eval.whisper transcribes a few clips, as in a build.
    given = given if whisper is None else {"eval.whisper": whisper} | given
    page = Path(out or DEFAULT_OUT).expanduser() / PAGE if out or not arguments.json else None
    if page:
        check_out(page.parent)
    config = compose_recipe("voice", given, arguments.config_dir)
    keys = with_dataset_language({key: config[key] for key in CorpusOptions.model_fields}, arguments.corpus)
    options = parse(CorpusOptions, keys)
    language = options.language and normal_code(options.language)
    dataset = dataset_voice(arguments.corpus, options.metadata.file)
    front_end = chosen_front_end(options.phonemizer, language, None, dataset)[1] if language else None
    corpus = read_corpus(Path(arguments.corpus).expanduser(), options.metadata)
    scorers = Scorers(parse(EvalOptions, {"whisper": config["eval"]["whisper"]}))
    every_clip = whisper not in (None, "", "null")
    recogniser = _recogniser(scorers, language, options.phonemizer) if every_clip else "add whisper=base"

    read = transcript_reader(front_end, str(language), options.lexicon) if front_end else None
    screening = screen(corpus, options.audio, read)
    clips = measure(screening)
    found, not_checked = findings(clips, screening.sample_rate), {}
    # The first note says how the file was read, and only the first few are printed.
    corpus.notes[1:1] = shared_notes(clips, screening.sample_rate)
    if misfit := screening.misfit:
        found += [Finding.about(row, "misfit", misfit.detail) for row in misfit.rows]
    if front_end is None:
        not_checked["phonemes"] = "add language=CODE"
    if isinstance(recogniser, str):
        not_checked["transcripts"] = recogniser
    else:
        found += _disagreements(screening.accepted, scorers, recogniser, str(language))
    ordinary = _ordinary_texts(str(language)) if options.phonemizer != "phonemes" else []
    covered = coverage(screening.accepted, front_end, ordinary) if front_end and clips else None
    stops = why_it_stops(corpus, screening, options) if clips else f"{corpus.metadata} has no usable rows."
    if config["mode"] == "adapt" and len({clip.row.speaker for clip in screening.accepted}) > 1:
        stops = stops or ONE_SPEAKER
    if not stops and language and options.audio.check_fit and not (corpus.metadata.parent / SYNTHETIC_NOTICE).is_file():
        try:
            stops = _transcript_mismatch(screening.accepted, scorers, language, options.phonemizer)
        except (DownloadFailed, SetupError) as error:
            not_checked["fit by ear"] = first_line(error)
    survey = Survey(corpus, clips, screening.rejected, found, covered, not_checked, stops)

    print(json.dumps(survey.as_json(), indent=2) if arguments.json else "\n".join(survey.lines()))
    if not clips:
        raise InputError(f"{corpus.metadata} has no usable rows: {screening.rejected[0]}.")
    if page:
        if page.exists() and b"voxkiln" not in page.read_bytes():
            set_aside(page)
        survey.write_page(page)
        note(f"page: {page}")
    return CheckFailed.exit_code if stops else 0


def _transcript_mismatch(
    clips: Sequence[Accepted], scorers: Scorers, language: str, phonemizer_name: str | None
) -> str | None:
    if scorers.options.whisper is None or isinstance(whisper := _recogniser(scorers, language, phonemizer_name), str):
        return None
    rows = [Transcribed(clip.row.id, clip.row.text, clip.audio) for clip in clips]
    return wrong_texts(rows, lambda clip: scorers.heard(whisper, clip, language), language)


def _recogniser(scorers: Scorers, language: str | None, phonemizer_name: str | None) -> Whisper | str:
    """The speech recogniser, or the reason why there is none."""
    if language is None:
        raise InputError("whisper= needs the corpus's language: add language=CODE.")
    require_extra("eval", "Hearing the recordings")
    return "they are phonemes" if phonemizer_name == "phonemes" else scorers.recogniser_for(language)


def _disagreements(clips: Sequence[Accepted], scorers: Scorers, whisper: Whisper, language: str) -> Iterator[Finding]:
    for clip in progress(clips, "transcribing", len(clips)):
        heard = scorers.heard(whisper, Speech(*read_audio(clip.audio)), language)
        errors = character_errors(clip.row.text, heard, language)
        if errors.edits > max(3, LARGEST_CHARACTER_ERROR * errors.length):
            yield Finding.about(clip.row, "transcript", f"Whisper heard {heard!r}")


def _ordinary_texts(language: str) -> list[str]:
    """Texts to measure phoneme coverage with: numbers, which work in any language, and any built-in sentences."""
    file = resources.files("voxkiln.configs") / "sentences" / f"{without_region(language)}.txt"
    sentences = file.read_text("utf-8").splitlines() if file.is_file() else []
    return ["0, 1 2 3 4 5 6 7 8 9 10 11 12 20 30 100 1000.", "1?", "2!", *sentences]
