"""The stage that refuses a base voice that does not suit the keys, before the slow preparation of the corpus."""

from pathlib import Path

from voxkiln.runtime.options import ExistingPath
from voxkiln.runtime.text.language_codes import normal_code
from voxkiln.train.adapt.requirements import obstacle_in, refuse_if_adapting
from voxkiln.train.corpus.conventions import chosen_front_end, clip_rules, dataset_voice
from voxkiln.train.corpus.options import CorpusOptions
from voxkiln.train.options import Training


class CheckBaseOptions(Training, CorpusOptions):
    data: ExistingPath | None
    language: str


def run(options: CheckBaseOptions, out: Path, base: Path) -> None:
    # This imports torch, which a cached build never loads.
    from voxkiln.train.importing.source import read_source_voice

    voice, language = read_source_voice(base), normal_code(options.language)
    dataset = dataset_voice(options.data, options.metadata.file)
    clip_rules(options.audio, voice, dataset)
    phonemizer, _ = chosen_front_end(options.phonemizer, language, voice, dataset)
    refuse_if_adapting(obstacle_in(voice, language, phonemizer), options)
