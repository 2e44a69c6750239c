"""Seven real speakers, each as what a build is given and three recordings that it is not."""

import gzip
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import soundfile

from tests.support import unavailable

READERS = ("1688", "1998", "2033", "3331")
ASTERISK = {"asterisk-en": ("en", "en_US_f_Allison"), "asterisk-it": ("it", "it_IT_m_Carlo")}
SPEAKERS = ("ljspeech", *READERS, *ASTERISK)


@dataclass(frozen=True)
class RecordedSpeaker:
    language: str
    # A corpus, or for a reader a folder of recordings with no text.
    data: Path
    given: list[Path]
    withheld: list[Path]


def recorded_speaker(name, shared_data, folder):
    """The last three recordings of 4 to 22 s, by name, are withheld. A second call finds the first one's files."""
    if name in ASTERISK:
        texts = _asterisk(*ASTERISK[name], folder / "converted")
    elif name in READERS:
        texts = dict.fromkeys((shared_data / "readers" / name).glob("*.flac"))
    else:
        rows = (line.split("|") for line in (shared_data / "ljspeech-mini/metadata.csv").read_text().splitlines())
        texts = {shared_data / f"ljspeech-mini/wavs/{row[0]}.wav": row[-1] for row in rows}
    withheld = [file for file in sorted(texts) if 4 <= soundfile.info(file).duration <= 22][-3:]
    given = [file for file in sorted(texts) if file not in withheld]
    (data := folder / "data").mkdir(parents=True, exist_ok=True)
    for file in given:
        shutil.copyfile(file, data / file.name)
    if name not in READERS:
        (data / "metadata.csv").write_text("".join(f"{file.stem}|{texts[file]}\n" for file in given), "utf-8")
    return RecordedSpeaker("it" if name == "asterisk-it" else "en-us", data, given, withheld)


def _asterisk(language, voice, folder):
    """Every prompt that has a transcript, with the tones and the wrong rows that the package has."""
    sounds = Path("/usr/share/asterisk/sounds") / voice
    listing = Path(f"/usr/share/doc/asterisk-core-sounds-{language}/core-sounds-{language}.txt.gz")
    if not (listing.exists() and shutil.which("ffmpeg") and any(sounds.glob("*.g722"))):
        unavailable(f"install ffmpeg, asterisk-core-sounds-{language} and asterisk-core-sounds-{language}-g722")
    folder.mkdir(parents=True, exist_ok=True)
    texts = {}
    for line in gzip.decompress(listing.read_bytes()).decode("utf-8-sig").splitlines():
        name, _, text = line.partition(":")
        if (source := sounds / f"{name}.g722").exists():
            if not (file := folder / f"{name.replace('/', '-')}.wav").exists():
                subprocess.run(["ffmpeg", "-loglevel", "error", "-i", source, file], check=True)
            texts[file] = text.strip()
    return texts
