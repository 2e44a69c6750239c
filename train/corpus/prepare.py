"""The prepare stage: a corpus in, clips ready for training out."""

from collections import Counter
from dataclasses import asdict
from pathlib import Path

from pydantic import RootModel

from voxkiln.runtime.bundle.history import Terms
from voxkiln.runtime.bundle.manifest import LEXICON
from voxkiln.runtime.console import note, warn
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.options import read_as
from voxkiln.runtime.storage import digest, hard_link, write_json
from voxkiln.runtime.text.front_end import Phonemizer
from voxkiln.runtime.text.language_codes import normal_code
from voxkiln.train.corpus.conventions import chosen_front_end, clip_rules, dataset_voice, transcript_reader
from voxkiln.train.corpus.metadata import SYNTHETIC_NOTICE, TERMS, Corpus, read_corpus
from voxkiln.train.corpus.misfit import MISFIT_CURE
from voxkiln.train.corpus.options import CorpusOptions, PrepareOptions
from voxkiln.train.corpus.screening import Accepted, Screening, screen
from voxkiln.train.data.prepared import Clip, Prepared

REJECTIONS_SHOWN = 10
# A shorter clip is one letter or digit. Training needs it, and a score on it would mean little.
SHORTEST_HELD_OUT_SECONDS = 0.5


def prepare(
    options: PrepareOptions,
    out: Path,
    base: Path | None = None,
    synthesized: Path | None = None,
    inherited: Path | None = None,
) -> None:
    """The folder `inherited` holds a lexicon if the voice brings one and lexicon= is not set."""
    folder = options.data or synthesized
    if folder is None:
        raise InputError("data is required: add data=FOLDER.")
    voice = None
    if base:
        # It loads torch, which `voxkiln check` would otherwise wait seconds for.
        from voxkiln.train.importing.source import read_source_voice

        voice = read_source_voice(base)
    language = normal_code(options.language)
    dataset = dataset_voice(folder, options.metadata.file)
    name, front_end = chosen_front_end(options.phonemizer, language, voice, dataset)
    corpus = read_corpus(folder, options.metadata)
    for remark in corpus.notes[:REJECTIONS_SHOWN]:
        note(f"  {remark}")
    lexicon = inherited / LEXICON if inherited and (inherited / LEXICON).exists() else options.lexicon
    read = transcript_reader(front_end, language, lexicon)
    screening = screen(corpus, clip_rules(options.audio, voice, dataset), read)
    _note_other_symbols(screening.accepted, front_end)

    for rejection in screening.rejected[:REJECTIONS_SHOWN]:
        warn(f"rejected {rejection}")
    list_them = f"`voxkiln check {folder} language={language}` lists them all"
    if not screening.accepted:
        raise InputError(f"{corpus.metadata} has no usable rows: {screening.rejected[0]}.\n{list_them}.")
    if why := why_it_stops(corpus, screening, options):
        raise InputError(why)
    if len(screening.rejected) > REJECTIONS_SHOWN:
        warn(f"{len(screening.rejected) - REJECTIONS_SHOWN} more rows were rejected; {list_them}")

    held_out = _held_out(screening.accepted, options.held_out, SHORTEST_HELD_OUT_SECONDS * screening.sample_rate)
    notice, terms = folder / SYNTHETIC_NOTICE, folder / TERMS
    prepared = Prepared(
        folder=out,
        sample_rate=screening.sample_rate,
        language=language,
        phonemizer=name,
        phonemizer_language=front_end.language,
        phonemizer_version=front_end.version,
        synthetic=notice.read_text("utf-8").strip() if notice.is_file() else None,
        terms=read_as(RootModel[list[Terms]], terms, "a list of terms").root if terms.is_file() else [],
        clips=[_linked_clip(entry, out, entry.row.line in held_out, options.speaker) for entry in screening.accepted],
        speaker_ids=dataset.speakers if dataset else {},
    )
    prepared.save()
    write_json(out / "rejected.json", [asdict(rejection) for rejection in screening.rejected])
    note(
        f"  {len(prepared.clips)} accepted ({prepared.seconds / 60:.1f} minutes), "
        f"{len(screening.rejected)} rejected, {len(held_out)} held out"
        + (f", {len(prepared.speakers)} speakers" if prepared.speakers else "")
    )


def why_it_stops(corpus: Corpus, screening: Screening, options: CorpusOptions) -> str | None:
    """Why a corpus that has usable rows still cannot be trained on with these keys. `check` asks this too."""
    clips, speakers = len(screening.accepted), len({entry.row.speaker for entry in screening.accepted})
    if screening.misfit:
        return f"{corpus.metadata}: {screening.misfit}.\n{MISFIT_CURE}"
    if options.speaker and speakers > 1:
        return f"{corpus.metadata} names several speakers. Leave speaker= out, or add metadata.speakers=."
    if (options.held_out or 0) > clips - speakers:
        whose = "a speaker none" if speakers > 1 else "none"
        return f"held_out={options.held_out} leaves {whose} of the {clips} clips to train on. Lower it."
    return None


def _note_other_symbols(accepted: list[Accepted], front_end: Phonemizer) -> None:
    """Say where the dataset's symbols differ from our front end's. Training uses ours, as speaking will."""
    if others := [entry for entry in accepted if entry.row.symbols not in (None, entry.symbols)]:
        row, ours = others[0].row, others[0].symbols
        theirs = row.symbols or ""
        start = max(0, next((at for at, symbol in enumerate(ours) if symbol != theirs[at : at + 1]), len(ours)) - 10)
        note(
            f"  {len(others)} of {len(accepted)} rows hold other symbols than {front_end.version} gives, which is "
            f"used: line {row.line} has {theirs[start : start + 30]!r} for {ours[start : start + 30]!r}"
        )


def _held_out(accepted: list[Accepted], wanted: int | None, fewest_samples: float) -> set[int]:
    """The line numbers of the clips to hold out. Speakers take turns, and each keeps a clip to train on.

    Within a speaker a hash of the id chooses, so that adding or reordering rows hardly changes the set.
    """
    counts = Counter(entry.row.speaker for entry in accepted)
    taken: Counter[str | None] = Counter()
    candidates = []
    for entry in sorted(accepted, key=lambda entry: (entry.samples < fewest_samples, digest(entry.row.id))):
        row = entry.row
        taken[row.speaker] += 1
        if taken[row.speaker] < counts[row.speaker]:
            candidates.append((taken[row.speaker], row.line))
    if wanted is None:
        wanted = min(max(3, len(accepted) // 20), 100, len(accepted) // 4)
    return {line for _, line in sorted(candidates, key=lambda candidate: candidate[0])[:wanted]}


def _linked_clip(entry: Accepted, out: Path, held_out: bool, speaker: str | None) -> Clip:
    audio = out / "audio" / entry.audio.name
    audio.parent.mkdir(exist_ok=True)
    if not audio.exists():
        hard_link(entry.audio, audio)
    return Clip(
        id=entry.row.id,
        text=entry.row.text,
        symbols=entry.symbols,
        audio=f"audio/{audio.name}",
        samples=entry.samples,
        held_out=held_out,
        speaker=speaker or entry.row.speaker,
    )
