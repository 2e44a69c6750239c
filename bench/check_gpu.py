"""`python -m bench.check_gpu [key=value ...]`: all that needs a GPU, in minutes, as one JSON file."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch

from bench.benchmark import ROOT, Absent, Benchmark, Side, run_benchmark
from bench.vits_training import sides
from voxkiln.pipeline.config.assignments import assignments
from voxkiln.runtime.console import note
from voxkiln.runtime.errors import CheckFailed, TargetUnavailable, VoxkilnError
from voxkiln.runtime.options import ExistingPath, Options, parse
from voxkiln.runtime.storage import write_json
from voxkiln.runtime.text.espeak_speech import espeak_speech
from voxkiln.train.loop.checkpoints import Checkpoints

WATCHER = "bench.synchronisation.ForbidSynchronisation"
Figures = dict[str, object]


class Keys(Options):
    out: Path = Path("out/check-gpu.json")
    # The same code on the CPU, at the smallest sizes. Its figures say nothing about a GPU.
    rehearse: bool = False
    piper_trainer: ExistingPath | None = None
    # For the run from a base. Without them, the voice that was just trained is the base, and eSpeak the speaker.
    base: str | None = None
    data: ExistingPath | None = None
    language: str = "en-us"


@dataclass(frozen=True)
class Scale:
    device: str
    model: str
    segment_frames: int
    # Of a training run, and of a timed round.
    steps: int
    timed_steps: int
    rounds: int
    batch_size: int


GPU, REHEARSAL = Scale("cuda", "medium", 32, 30, 10, 3, 32), Scale("cpu", "tiny", 8, 3, 1, 1, 1)


@dataclass(frozen=True)
class Checks:
    scale: Scale
    folder: Path

    def write_corpus(self) -> None:
        """Synthetic: eSpeak reads the built-in sentences."""
        texts = (ROOT / "configs" / "sentences" / "en.txt").read_text("utf-8").splitlines()
        (wavs := self.folder / "corpus" / "wavs").mkdir(parents=True)
        for number, speech in enumerate(espeak_speech(texts, "en-us")):
            speech.save(wavs / f"{number}.wav")
        (wavs.parent / "metadata.csv").write_text("".join(f"{n}|{text}\n" for n, text in enumerate(texts)), "utf-8")

    def train(
        self, precision: str, steps: int, *keys: str, data: Path | None = None, language: str = "en-us", name: str = ""
    ) -> Figures:
        settings = f"device={self.scale.device}", f"precision={precision}", f"max_steps={steps}"
        corpus = f"data={data or self.folder / 'corpus'}", f"language={language}", "held_out=1", "eval.whisper=null"
        trainer = (f"trainer.{key}" for key in (*settings, f"segment_frames={self.scale.segment_frames}"))
        out = self.folder / (name or precision)
        said = _voxkiln(
            "build", "voice", f"out={out}", f"model={self.scale.model}", "until=train", *corpus, *trainer, *keys
        )
        summary = Checkpoints(out / "checkpoints").summary()
        if summary is None or summary.record.steps != steps:
            raise CheckFailed(said.stderr.strip())
        losses = {entry.when: entry.losses["total"] for entry in summary.record.held_out}
        if not losses["latest"] < losses["at the start"]:
            raise CheckFailed(f"The held-out loss did not fall: {losses}.")
        return {"steps": steps, "held_out_loss": losses, "resumed": "resuming at step" in said.stderr}

    def resume(self) -> Figures:
        if not (figures := self.train("fp16", self.scale.steps + 2))["resumed"]:
            raise CheckFailed("The run started over.")
        return figures

    def train_from_base(self, keys: Keys) -> Figures:
        """An ONNX base takes a path of its own: it gets a source-filter decoder, and its pitch is tracked."""
        base = keys.base or self.exported("onnx")
        language, steps = keys.language if keys.data else "en-us", 2 * self.scale.steps
        figures = self.train("auto", steps, f"base={base}", data=keys.data, language=language, name="from-base")
        return figures | {"base": keys.base or "the voice just trained", "speech": str(keys.data or "eSpeak's")}

    def speed(self, side: Side) -> Figures:
        """Each side has the card to itself, and its own default precision."""
        if isinstance(side.python, Absent):
            raise TargetUnavailable(side.python.reason)
        (timing,) = run_benchmark(Benchmark(side.label, [side]), torch.get_num_threads(), self.scale.rounds)
        assert timing.amount is not None
        return {
            "batch_size": self.scale.batch_size,
            "steps_per_second": self.scale.timed_steps / timing.median,
            "busy_share": timing.amount / timing.median,
        }

    def exported(self, format: str, *keys: str) -> Path:
        source, out = self.folder / "fp16" / "checkpoints" / "last.ckpt", self.folder / format
        words = f"source={source}", f"format={format}", f"out={out}", "until=export", "sherpa_words=0"
        _voxkiln("build", "vits", *words, *keys)
        return out / "bundle"

    def target(self, format: str, target: str, *keys: str) -> Figures:
        bundle = self.exported(format, *keys)
        figures: Figures = json.loads(_voxkiln("verify", str(bundle), "--target", target, "--json").stdout)
        return figures


def _voxkiln(*words: str) -> subprocess.CompletedProcess[str]:
    command, environment = [sys.executable, "-m", "voxkiln.pipeline.cli", *words], {"VOXKILN_CALLBACKS": WATCHER}
    done = subprocess.run(command, cwd=ROOT, env=os.environ | environment, capture_output=True, text=True)
    if done.returncode:
        kind = TargetUnavailable if done.returncode == TargetUnavailable.exit_code else CheckFailed
        raise kind((done.stderr + done.stdout).strip()[-4000:])
    return done


def _outcome(name: str, check: Callable[[], Figures]) -> Figures:
    """One failure does not keep the rest from running, since the card may be rented."""
    started = time.monotonic()
    try:
        outcome = {"status": "passed", **check()}
    except VoxkilnError as error:
        outcome = {"status": "not run" if isinstance(error, TargetUnavailable) else "failed", "reason": str(error)}
    note(f"{name}: {outcome['status']}")
    return outcome | {"seconds": round(time.monotonic() - started, 1)}


def run(keys: Keys) -> int:
    if not (keys.rehearse or torch.cuda.is_available()):
        raise TargetUnavailable("torch finds no GPU. Install its CUDA build, or add rehearse=true to run on the CPU.")
    scale, results = REHEARSAL if keys.rehearse else GPU, dict[str, Figures]()
    device = "the CPU, as a rehearsal" if keys.rehearse else torch.cuda.get_device_name(0)
    loop = {"device": scale.device, "batch_size": scale.batch_size, "steps": scale.timed_steps, "profiled": True}
    # No batch has the shape of an earlier one: not in the warm-up, the profiled round or any timed round.
    piper, ours = sides(keys.piper_trainer, shapes=(scale.rounds + 2) * scale.timed_steps, **loop)
    with tempfile.TemporaryDirectory() as folder:
        (checks := Checks(scale, Path(folder))).write_corpus()
        for name, check in {
            "bf16 training": partial(checks.train, "bf16", scale.steps),
            "fp16 training": partial(checks.train, "fp16", scale.steps),
            "resume": checks.resume,
            "no synchronisation": partial(checks.train, "auto", 5, f"callbacks={WATCHER}", "trainer.log_steps=5"),
            "speed": partial(checks.speed, ours),
            "speed of Piper's trainer": partial(checks.speed, piper),
            f"{scale.device} target": partial(checks.target, "onnx", scale.device),
            # The page's libraries would be a download.
            "webgpu target": partial(checks.target, "webgpu", "webgpu", "page=false"),
            "training from a base": partial(checks.train_from_base, keys),
        }.items():
            results[name] = _outcome(name, check)
            write_json(keys.out, {"device": device, "torch": torch.__version__, "checks": results})
    print(keys.out)
    return exit_code(results, scale.device)


def exit_code(results: Mapping[str, Figures], device: str) -> int:
    """The peer and WebGPU are optional, but a run that never tried the device's own target has not passed."""
    if any(result["status"] == "failed" for result in results.values()):
        return CheckFailed.exit_code
    return 0 if results[f"{device} target"]["status"] == "passed" else TargetUnavailable.exit_code


def main(words: Sequence[str]) -> int:
    try:
        return run(parse(Keys, assignments(words)))
    except VoxkilnError as error:
        note(f"error: {error}")
        return error.exit_code


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
