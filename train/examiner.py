"""How a run is doing on the held-out clips, told to the terminal, TensorBoard and the record."""

from torch.utils.tensorboard import SummaryWriter

from voxkiln.runtime import Speech
from voxkiln.runtime.console import note
from voxkiln.train.batches import Clips
from voxkiln.train.module import VitsModule
from voxkiln.train.record import HeldOut, Judged
from voxkiln.train.run import Attempt, Judge

SAMPLES_LOGGED = 3
# Enough to tell checkpoints apart, and few enough for a recogniser on a CPU.
CLIPS_JUDGED = 12


class Examiner:
    def __init__(self, module: VitsModule, held_out: Clips, judge: Judge, board: SummaryWriter) -> None:
        self._module, self._record = module, module.record
        self._held_out = held_out
        self._judge = judge
        self._board = board

    def log(self, group: str, values: dict[str, float]) -> None:
        for name, value in values.items():
            self._board.add_scalar(f"{group}/{name}", value, self._record.steps)

    def examine(self, when: str, *, as_candidate: bool = False) -> None:
        """A candidate for the best checkpoint also speaks the sentences from their text, before the judge."""
        if not len(self._held_out):
            return
        record = self._record
        losses = self._module.held_out_losses(self._held_out)
        record.held_out = [entry for entry in record.held_out if entry.when != when]
        record.held_out.append(HeldOut(when=when, step=record.steps, losses=losses))
        note(f"  held-out loss {when}, step {record.steps}: {figures(losses)}")
        self.log("held_out", losses)
        attempts = self._attempts(CLIPS_JUDGED if as_candidate else SAMPLES_LOGGED)
        for clip, attempt in list(attempts.items())[:SAMPLES_LOGGED]:
            audio = attempt.spoken
            self._board.add_audio(f"held_out/{clip}", audio.samples, record.steps, audio.sample_rate)
        if as_candidate:
            penalties = self._judge.penalties(list(attempts.values()), self._module.spectra.hop_length)
            record.consider(judged := Judged(step=record.steps, judge=self._judge.name, penalties=penalties))
            shown = {"total": judged.total, **penalties}
            note(f"  penalty {figures(shown)}{'; the best so far' if record.best == judged else ''}")
            self.log("penalty", shown)

    def _attempts(self, most: int) -> dict[str, Attempt]:
        """Spread over the held-out clips, and so over their speakers."""
        clips, rate, attempts = self._held_out, self._module.voice.sample_rate, {}
        for number in range(0, len(clips), -(-len(clips) // most)):
            clip = clips.clips[number]
            spoken = self._module.sample(clip.symbols, clips.speaker(number))
            attempts[clip.id] = Attempt(clip.text, Speech(spoken, rate), Speech(clips.recording(number), rate))
        return attempts


def figures(losses: dict[str, float]) -> str:
    return ", ".join(f"{name} {value:.3g}" if name != "total" else f"{value:.2f}" for name, value in losses.items())
