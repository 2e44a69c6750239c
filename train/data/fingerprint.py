"""Digests of the clips that a run has trained on or held out, to notice a changed corpus. No text is stored."""

from collections import Counter
from typing import NamedTuple, Self

from pydantic import BaseModel

from voxkiln.runtime.console import counted
from voxkiln.runtime.storage import digest
from voxkiln.train.data.prepared import Clip, Prepared

UNKNOWN = "-"


class ClipFingerprint(NamedTuple):
    audio: str
    id: str
    text: str
    symbols: str
    split: str
    speaker: str

    @classmethod
    def of(cls, clip: Clip) -> Self:
        marks = (digest(value)[:12] for value in (clip.audio, clip.id, clip.text, clip.symbols))
        return cls(*marks, "held" if clip.held_out else "trained", clip.speaker or "")  # type: ignore[call-arg]


class CorpusFingerprint(BaseModel):
    phonemizer: str
    # Each ClipFingerprint is stored as one string, which keeps a checkpoint quick to read.
    clips: list[str]
    # The clips that have left the corpus, in the same form, since they may return.
    gone: list[str] = []

    @classmethod
    def of(cls, data: Prepared, earlier: Self | None = None) -> Self:
        present = set(earlier.matches(data).values()) if earlier else set()
        gone = [" ".join(entry) for entry in (earlier.entries(gone=True) if earlier else ()) if entry not in present]
        clips = sorted(" ".join(ClipFingerprint.of(clip)) for clip in data.clips)
        return cls(phonemizer=f"{data.phonemizer} for {data.phonemizer_language}", clips=clips, gone=gone)

    def entries(self, *, gone: bool = False) -> list[ClipFingerprint]:
        return [ClipFingerprint(*text.split(" ", 5)) for text in self.clips + self.gone * gone]

    def with_speaker_name(self, name: str) -> Self:
        """Name the clips that have no speaker, as is needed when a second speaker joins."""
        return self.model_copy(
            update={"clips": [" ".join(e._replace(speaker=e.speaker or name)) for e in self.entries()]}
        )

    def same_recordings(self, data: Prepared) -> dict[Clip, ClipFingerprint]:
        """The matches with identical audio. Only audio identifies a person: speakers often share a script and ids."""
        return {clip: old for clip, old in self.matches(data).items() if ClipFingerprint.of(clip).audio == old.audio}

    def matches(self, data: Prepared) -> dict[Clip, ClipFingerprint]:
        """Match clips by their audio. A clip that was cut or cleaned again is matched by id, text and speaker."""
        entries = self.entries(gone=True)[::-1]
        by_audio, by_row = {e.audio: e for e in entries}, {(e.id, e.text, e.speaker): e for e in entries}
        exact = {(e.audio, e.id): e for e in entries}
        found = {}
        for clip in data.clips:
            new = ClipFingerprint.of(clip)
            same = exact.get((new.audio, new.id)) or by_audio.get(new.audio)
            if old := same or by_row.get((new.id, new.text, new.speaker)):
                found[clip] = old
        return found

    def split(self, data: Prepared) -> Prepared:
        """Keep the earlier split: a held-out clip stays held out, and a clip that was trained on is never held out."""
        known = self.matches(data)
        clips = [c.model_copy(update={"held_out": known[c].split == "held"}) if c in known else c for c in data.clips]
        return data.model_copy(update={"clips": clips}) if not all(clip.held_out for clip in clips) else data

    def changes(self, data: Prepared) -> list[str]:
        current = set(self.entries())
        pairs = [(ClipFingerprint.of(clip), old) for clip, old in self.matches(data).items() if old in current]
        counts = {
            "clip added": len(data.clips) - len(pairs),
            "clip removed": len(current - {old for _, old in pairs}),
            "transcript corrected": sum(new.text != old.text for new, old in pairs),
            "transcript read otherwise": sum(new.text == old.text and new.symbols != old.symbols for new, old in pairs),
            "recording changed": sum(new.audio != old.audio for new, old in pairs),
            "clip given to another speaker": sum(new.speaker != old.speaker for new, old in pairs)
            * bool(data.speakers),
        }
        told = [
            f"{counted(count, what.split()[0])} {what.partition(' ')[2]}" for what, count in counts.items() if count
        ]
        now = f"{data.phonemizer} for {data.phonemizer_language}"
        return told + [f"the phonemizer is {now}, and was {self.phonemizer}"] * (now != self.phonemizer)

    def mostly_overlaps(self, data: Prepared) -> bool:
        """Whether at least half of the smaller corpus's recordings are in both corpora."""
        return 2 * len(self.same_recordings(data)) >= min(len(self.clips), len(data.clips))

    def new_names(self, data: Prepared) -> dict[str, str]:
        """Map each earlier speaker to the name that most of their clips have now. An unnamed speaker is ""."""
        votes = Counter((old.speaker, clip.speaker or "") for clip, old in self.same_recordings(data).items())
        return {old: new for (old, new), _ in votes.most_common()[::-1]}

    def anonymous(self) -> Self:
        """A copy for publishing, without the digests of ids and texts, since a short text could be guessed."""
        entries = (entry._replace(id=UNKNOWN, text=UNKNOWN, symbols=UNKNOWN) for entry in self.entries(gone=True))
        return self.model_copy(update={"clips": [" ".join(entry) for entry in entries], "gone": []})
