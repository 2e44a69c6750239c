"""Speech for the quick tests of cloning."""

from functools import cache

import soundfile

from voxkiln.runtime.text.espeak_speech import espeak_speech

# Model-written.
SENTENCES = (
    "The ferryman counted his marbles twice before the evening bell.",
    "Nobody on the island had ever seen a purple heron so far north.",
    "She folded the map along its oldest crease and put it away.",
    "By morning the snow had hidden every track across the meadow.",
    "We shall mend the gate on Thursday if the weather holds fair.",
)
STAND_IN = ("language=en-us", "source=stand-in", "clone.steps=2", "fast=false")
UNSCORED = ("eval.whisper=null", "eval.dnsmos=false", "eval.distill_mos=false", "eval.count=2")


@cache
def spoken():
    return espeak_speech(SENTENCES, "en-us")


def write_corpus(folder, count=5, speakers=""):
    (folder / "wavs").mkdir(parents=True)
    rows = []
    for number, (text, speech) in enumerate(zip(SENTENCES[:count], spoken(), strict=False)):
        soundfile.write(folder / "wavs" / f"take{number}.wav", speech.samples, speech.sample_rate)
        rows.append(f"take{number}|{f'{speakers[number]}|' if speakers else ''}{text}\n")
    (folder / "metadata.csv").write_text("".join(rows))
    return folder
