"""A Supertonic whose estimator and vocoder are ExecuTorch's implementation, with random weights. A stand-in."""

import importlib
import json
import shutil
import sys
from types import ModuleType

import torch

from voxkiln.export.supertonic.stand_in.release import export_graph
from voxkiln.runtime.engines.supertonic import layout


def _modules(python):
    """Only the model's own folder is imported. It needs torch alone, where the package needs much more."""
    (folder,) = python.parent.parent.glob("lib/*/site-packages/executorch/examples/models/supertonic/model")
    sys.modules["executorch_supertonic"] = package = ModuleType("executorch_supertonic")
    package.__path__ = [str(folder)]
    return (importlib.import_module(f"{package.__name__}.{name}") for name in ("config", "vector_estimator", "vocoder"))


def write_independent(python, text_side, folder, width=64, attention_gain=1.0):
    """`text_side` is a stand-in, for the graphs that the export only copies. `attention_gain` sharpens attention."""
    config, estimator, vocoder = _modules(python)
    shutil.copytree(text_side, folder)
    latent = {"latent_dim": 24, "chunk_compress_factor": 6}
    codec = json.loads((folder / layout.CONFIG).read_text())["ae"] | {"chunk_compress_factor": 1, "ldim": 24}
    sizes = config.TTSConfig.from_dict({"tts_version": "", "split": "", "ttl": latent, "dp": latent, "ae": codec})
    with torch.random.fork_rng(), torch.no_grad():
        torch.manual_seed(0)
        networks = {
            layout.ESTIMATOR: estimator.VectorEstimator(
                sizes, hidden_channels=width, attention_heads=max(1, width // 64)
            ),
            layout.VOCODER: vocoder.Vocoder(sizes, decoder_channels=width, head_hidden_channels=4 * width),
        }
        for file, network in networks.items():
            for name, weight in network.named_parameters():
                # They start at 1e-6, which would hide every block.
                if name.endswith("gamma"):
                    weight.uniform_(0.5, 1.5)
                if "W_query" in name or "W_key" in name:
                    weight *= attention_gain
            export_graph(network, folder, file)
    return folder
