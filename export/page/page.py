"""The export stage of a bundle with a page: its graphs, the page's files, and a probe for the visitor's GPU."""

import shutil
from pathlib import Path
from typing import Any

import numpy as np

from voxkiln.export import lowering
from voxkiln.export.page.description import description
from voxkiln.export.page.vendor import FOLDER, LICENCES
from voxkiln.export.speaking import SpeakingKeys
from voxkiln.runtime import Speaker
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.engines import Lowerable
from voxkiln.runtime.storage import files_under, sha256, write_json
from voxkiln.runtime.targets._graph_facts import GraphFacts
from voxkiln.runtime.targets.cpu import Cpu
from voxkiln.runtime.text.lexicon import Lexicon

INDEX = "index.html"
# Short, since every visitor waits for it.
PROBE_SECONDS = 0.2
# Sound arithmetic is far above these, and corrupt audio near 0.
SMALLEST_SNR_DB = {"fp32": 40, "fp16": 20}


def gather(keys: SpeakingKeys, out: Path, lowered: Path, libraries: Path) -> None:
    lowering.gather(keys, out, lowered)
    bundle = Bundle.open(out)
    manifest = bundle.manifest.model_copy(update={"licences": [*bundle.manifest.licences, *LICENCES]})
    shutil.copytree(libraries, out, dirs_exist_ok=True)
    for name, path in files_under(Path(__file__).with_name("web")).items():
        shutil.copyfile(path, out / (name if name == INDEX else f"{FOLDER}/{name}"))
    described = Bundle(out, manifest.model_copy(update={"speed": keys.speed or manifest.speed}))
    with Speaker(described, lexicon=Lexicon.read(keys.lexicon) if keys.lexicon else None) as speaker:
        write_json(out / FOLDER / "page.json", description(speaker) | {"probe": _probe(speaker, out / FOLDER)})
    own = {name: sha256(path) for name, path in files_under(out).items() if name.startswith((INDEX, f"{FOLDER}/"))}
    Bundle.seal(out, manifest.model_copy(update={"details": manifest.details | {"side_files": own}}))


def _probe(speaker: Speaker, folder: Path) -> dict[str, Any]:
    """The decoder's inputs for the loudest moment of an utterance, and what a CPU makes of them."""
    assert isinstance(speaker.engine, Lowerable)
    path = speaker.bundle.file(speaker.engine.specs[-1].file)
    decoder, inputs = Cpu().open(path), lowering.recorded_inputs(speaker.bundle, 1, "the page's probe")[path.name][0]
    (audio,) = (output.reshape(-1) for output in decoder.run(inputs).values())
    lengths = [value.shape[-1] for value in inputs.values() if value.ndim == 3 and value.shape[-1] > 1]
    frames = min(lengths)
    count = min(frames, round(PROBE_SECONDS * speaker.sample_rate * frames / len(audio)))
    start = int(np.convolve(np.square(audio).reshape(frames, -1).sum(axis=1), np.ones(count), "valid").argmax())

    def cut(value: Any) -> Any:
        steps, extra = divmod(value.shape[-1], frames)
        is_signal = value.ndim == 3 and value.shape[-1] > 1
        return value[..., start * steps : (start + count) * steps + extra] if is_signal else value

    inputs = {name: np.ascontiguousarray(cut(value)) for name, value in inputs.items()}
    arrays = [*inputs.values(), *decoder.run(inputs).values()]
    (folder / "probe.bin").write_bytes(b"".join(array.astype("<f4").tobytes() for array in arrays))
    arithmetic = "fp16" if GraphFacts.read(path).uses_fp16 else "fp32"
    shapes = [[name, value.shape] for name, value in inputs.items()]
    return {"inputs": shapes, "arithmetic": arithmetic, "smallestSnrDb": SMALLEST_SNR_DB[arithmetic]}
