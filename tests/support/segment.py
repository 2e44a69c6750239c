"""One long recording with known joins, its script and its subtitles, and a judge of what is made of them."""

import json
import textwrap
from dataclasses import dataclass

import numpy as np
import soundfile

from voxkiln.runtime.audio.files import read_audio

RATE = 22050


@dataclass
class Joined:
    # Each part's words, and where it lies in seconds.
    texts: list
    spans: list

    def script(self, without=()):
        texts = [text for index, text in enumerate(self.texts) if index not in without]
        return "\n\n".join(" ".join(texts[start : start + 4]) for start in range(0, len(texts), 4)) + "\n"

    def subtitles(self, late=0.0, without=(), words_a_cue=7):
        """Cues split the sentences, and their times are only proportional."""
        cues = []
        for index, (text, (start, end)) in enumerate(zip(self.texts, self.spans, strict=True)):
            words = text.split() if index not in without else []
            for first in range(0, len(words), words_a_cue):
                last = min(len(words), first + words_a_cue)
                times = (_stamp(late + start + (end - start) * place / len(words)) for place in (first, last))
                cues.append(" --> ".join(times) + "\n" + textwrap.fill(" ".join(words[first:last]), 30))
        return "".join(f"{number}\n{cue}\n\n" for number, cue in enumerate(cues, start=1))


def _stamp(seconds):
    return f"{int(seconds // 3600):02}:{int(seconds % 3600 // 60):02}:{seconds % 60:06.3f}".replace(".", ",")


def ljspeech(shared_data):
    rows = [line.split("|") for line in (shared_data / "ljspeech-mini" / "metadata.csv").read_text().splitlines()]
    return [(row[1], read_audio(shared_data / "ljspeech-mini" / "wavs" / f"{row[0]}.wav")[0]) for row in rows]


def join(parts, path, seed=0):
    """With pauses of mixed lengths, and noise at -50 dBFS."""
    generator, spans = np.random.default_rng(seed), []
    with soundfile.SoundFile(path, "w", RATE, 1) as file:
        done = 0
        for _, audio in parts:
            pause = np.zeros(round(generator.choice([0.2, 0.3, 0.5, 0.9, 2.0]) * RATE), np.float32)
            spans.append(((done + len(pause)) / RATE, (done := done + len(pause) + len(audio)) / RATE))
            file.write(np.r_[pause, audio] + generator.normal(0, 0.003, len(pause) + len(audio)))
        file.write(generator.normal(0, 0.003, RATE))
    return Joined([text for text, _ in parts], spans)


def account_in(out):
    return json.loads((out / "segments.json").read_text("utf-8"))


def judge(account, joined, unwritten=()):
    """The share of the spoken, written words that is kept. Fails on a clip whose words are not those of its audio.

    Where a clip ends at a join, its words are known exactly. Inside a part, the cut has to be near its share of the
    part's letters, and the clip on its other side must go on with the next word.
    """
    kept = 0
    for clip in account["clips"]:
        overlaps = [min(end, clip["end"]) - max(start, clip["start"]) for start, end in joined.spans]
        parts = [index for index, overlap in enumerate(overlaps) if overlap > 0.25]
        assert not set(parts) & set(unwritten), clip
        whole = " ".join(joined.texts[index] for index in parts)
        assert clip["text"] in whole, (clip, whole)
        before, after = whole.index(clip["text"]), len(whole) - whole.index(clip["text"]) - len(clip["text"])
        (first, first_end), (last_start, last) = joined.spans[parts[0]], joined.spans[parts[-1]]
        for letters, seconds, index, length in (
            (before, clip["start"] - first, parts[0], first_end - first),
            (after, last - clip["end"], parts[-1], last - last_start),
        ):
            assert (letters == 0) == (seconds < 0.2), clip
            assert abs(letters / len(joined.texts[index]) * length - max(seconds, 0)) < 1.1, clip
        kept += len(clip["text"].split())
    return kept / sum(len(text.split()) for index, text in enumerate(joined.texts) if index not in unwritten)
