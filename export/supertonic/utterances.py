"""Real synthesis with the source model, for calibration and for probes. The sentences are model-written."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle, islice

import numpy as np

from voxkiln.export.supertonic.source import Source
from voxkiln.runtime.bundle.probes import Probe
from voxkiln.runtime.engines.supertonic.host import Condition, Floats
from voxkiln.runtime.engines.supertonic.layout import STEPS, Bucket, smallest_bucket
from voxkiln.runtime.engines.supertonic.replay import PROBED_STEPS
from voxkiln.runtime.engines.supertonic.splitting import split_text
from voxkiln.runtime.engines.supertonic.styles import Style

CALIBRATION_SENTENCES = {
    "ko": (
        "내일 아침 일찍 시장에 들러서 과일을 좀 사 올게요.",
        "방금 뭐라고 했어?",
        "길이 많이 막히니까 먼저 식사하고 계시면 도착하는 대로 연락드리겠습니다.",
        "우와, 정말 대단하다!",
        "새로 산 의자가 생각보다 훨씬 편하네요.",
        "창문을 열었더니 시원한 바람과 함께 빗소리가 방 안 가득 들어왔다.",
        "열두 시 반에 정문 앞에서 만날까요?",
        "잠깐만 기다려 줘, 금방 끝나.",
    ),
    "ja": (
        "駅の近くに新しいパン屋ができたそうです。",
        "えっ、本当ですか？",
        "雨が降りそうなので、洗濯物を取り込んでから買い物に出かけることにしました。",
        "お疲れさま、また明日ね。",
    ),
    "en": (
        "The ferry leaves at a quarter past six, so pack your bag tonight.",
        "Wait, is that really yours?",
        "After the storm had passed, we walked along the beach and counted the shells that it had left behind.",
        "That was a brilliant idea!",
    ),
}
# None of these is calibrated on.
PROBE_SENTENCES = {
    "en": ("Nobody had told the new pilot about the fog.", "She landed anyway, and asked for a cup of tea."),
    "ko": ("주방에서 고소한 냄새가 나요.", "누가 벌써 저녁을 준비하고 있나 봐요."),
}
_CALIBRATION_VOICES = ("F1", "M1")
_CALIBRATION_LANGUAGES = ("ko", "ja", "ko", "en")


@dataclass(frozen=True)
class SourceUtterance:
    text: str
    language: str
    style: Style
    ids: list[int]
    samples: int
    condition: Condition
    # The noise, then the latent after each step.
    latents: list[Floats]


def calibration_utterances(
    source: Source, bucket: Bucket, buckets: Sequence[Bucket], count: int
) -> Iterator[SourceUtterance]:
    """Each text in two voices. Half the texts fill the bucket; the rest do too if a smaller bucket would get them."""
    voices = [voice for voice in _CALIBRATION_VOICES if voice in source.voices] or source.voices[:2]
    starts = dict.fromkeys(CALIBRATION_SENTENCES, 0)
    for index in range(count):
        text_number, voice = divmod(index, len(voices))
        language = _CALIBRATION_LANGUAGES[text_number % len(_CALIBRATION_LANGUAGES)]
        starts[language] += voice == 0
        short = bucket == smallest_bucket(buckets, 1, 1) and starts[language] % 2 == 0
        text = _passage(CALIBRATION_SENTENCES, language, starts[language] - 1, 1 if short else bucket.tokens // 12)
        yield _speak(source, text, language, voices[voice], bucket, seed=index)


def probes(source: Source, bucket: Bucket) -> Iterator[Probe]:
    """One utterance that leaves a third of the bucket empty, where padding faults show, and a long one."""
    partial = Bucket(max(24, bucket.tokens * 2 // 3), max(24, bucket.frames * 2 // 3))
    for name, language, voice, limit in (("partial", "ko", 0, partial), ("full", "en", -1, bucket)):
        text = _passage(PROBE_SENTENCES, language, 0, bucket.tokens // 12)
        said = _speak(source, text, language, source.voices[voice], limit, seed=1000 + bucket.frames)
        inputs = {
            "text": np.array([said.text, language]),
            "style_ttl": said.style.ttl,
            "style_dp": said.style.dp,
            "noise": said.latents[0],
        }
        kept = {step + offset for step in PROBED_STEPS.values() for offset in (0, 1)} - {0}
        outputs = {
            "ids": np.array(said.ids),
            "samples": np.array(said.samples),
            "text_emb": said.condition.text_emb,
            **{f"latent_{step}": said.latents[step] for step in sorted(kept)},
            "audio": source.vocoder(said.latents[STEPS]),
        }
        yield Probe(f"{bucket}-{name}", inputs, outputs)


def _passage(sentences: Mapping[str, Sequence[str]], language: str, start: int, count: int) -> str:
    return " ".join(islice(cycle(sentences[language]), start, start + count))


def _speak(source: Source, text: str, language: str, voice: str, limit: Bucket, seed: int) -> SourceUtterance:
    """As much of the start of `text` as fits."""
    host, style = source.host, source.style(voice)
    piece = next(split_text(text, host.load([limit], language, style, 1.0)))
    ids = host.indexer.ids(piece, language)
    samples, condition = host.samples(ids, style, 1.0), host.condition(ids, style)
    noise = host.geometry.noise(np.random.default_rng(seed), host.geometry.frames(samples))
    return SourceUtterance(
        piece, language, style, ids, samples, condition, source.estimator.trajectory(noise, condition)
    )
