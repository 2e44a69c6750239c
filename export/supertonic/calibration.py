"""Calibration utterances for the NPU's quantisation ranges, in every voice and language that a bundle offers."""

from collections.abc import Iterator, Sequence
from importlib import resources

from voxkiln.export.supertonic.source import Source
from voxkiln.export.supertonic.utterances import SourceUtterance, speak
from voxkiln.runtime.engines.supertonic.layout import STEPS, Bucket, smallest_bucket


def sentences() -> list[tuple[str, str]]:
    """A model-written sentence for each language tag."""
    lines = (resources.files(__package__) / "calibration.tsv").read_text("utf-8").splitlines()
    return [(language, text) for language, text in (line.split("\t") for line in lines)]


def least_utterances(source: Source) -> int:
    return max(len(source.voices), len(sentences()))


def calibration_steps(utterance: int, asked: int) -> Sequence[int]:
    """Which steps to calibrate on. Utterances past the `asked` count only add a voice and a language, so get one."""
    return range(STEPS) if utterance < asked else [utterance % STEPS]


def calibration_utterances(
    source: Source, bucket: Bucket, buckets: Sequence[Bucket], count: int
) -> Iterator[SourceUtterance]:
    """In the smallest bucket, half the texts are short. All other texts fill their bucket."""
    texts, voices = sentences(), source.voices
    for index in range(count):
        rounds, place = divmod(index, len(texts))
        language, sentence = texts[place]
        sentence = sentence.translate(dict.fromkeys(map(ord, source.host.indexer.unknown(sentence)), " "))
        # Offset, so that each voice is heard at both lengths.
        short = bucket == smallest_bucket(buckets, 1, 1) and (index + index // len(voices) + rounds) % 2
        text = " ".join([sentence] * (1 if short else bucket.tokens // 12))
        yield speak(source, text, language, voices[index % len(voices)], bucket, seed=index)
