"""`voxkiln check`: what `prepare` would make of a corpus."""

import json
from argparse import Namespace
from dataclasses import asdict
from pathlib import Path

from voxkiln.pipeline.assignments import assignments
from voxkiln.pipeline.compose import compose_recipe
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.options import parse
from voxkiln.runtime.text.phonemizers import phonemizer
from voxkiln.train.corpus.options import ClipRules
from voxkiln.train.corpus.reading import read_corpus
from voxkiln.train.corpus.screening import screen


def run(arguments: Namespace) -> int:
    config = compose_recipe("voice", assignments(arguments.words), allow_demo=False).values
    rules = parse(ClipRules, config["audio"], "audio.{}".format)
    front_end = phonemizer(config["phonemizer"], config["language"]) if config["language"] else None
    corpus = read_corpus(Path(arguments.corpus).expanduser())
    screening = screen(corpus, rules, front_end)
    seconds = [entry.samples / screening.sample_rate for entry in screening.accepted]
    if arguments.json:
        accepted = [
            {"id": entry.row.id, "text": entry.row.text, "speaker": None, "seconds": round(length, 3)}
            for entry, length in zip(screening.accepted, seconds, strict=True)
        ]
        print(json.dumps({"accepted": accepted, "rejected": [asdict(entry) for entry in screening.rejected]}, indent=2))
    else:
        for rejection in screening.rejected:
            print(f"rejected {rejection}")
        print(f"{len(seconds)} accepted ({sum(seconds) / 60:.1f} minutes), {len(screening.rejected)} rejected")
        if front_end is None:
            print("Add language=CODE to check the phonemes too.")
    if not screening.accepted:
        raise InputError(f"{corpus.metadata} has no usable rows: {screening.rejected[0]}.")
    return 0
