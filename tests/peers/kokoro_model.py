"""The makers' torch Kokoro on a checkpoint and a voice: FOLDER VOICE IDS OUT.npz."""

import importlib.util
import json
import sys
from pathlib import Path

import numpy as np
import torch

# The package's __init__ would import its front end.
sys.modules["kokoro"] = importlib.util.module_from_spec(importlib.util.find_spec("kokoro"))
KModel = importlib.import_module("kokoro.model").KModel

folder, voice, ids, out = Path(sys.argv[1]), sys.argv[2], json.loads(sys.argv[3]), sys.argv[4]
config = json.loads((folder / "config.json").read_text("utf-8"))
model = KModel("hexgrad/Kokoro-82M", config, str(folder / "model.pth")).eval()
style = torch.load(folder / "voices" / f"{voice}.pt", weights_only=True)[len(ids) - 3]
torch.manual_seed(0)
audio, durations = model.forward_with_tokens(torch.tensor([ids]), style)
np.savez(out, audio=audio.numpy(), durations=durations.numpy())
