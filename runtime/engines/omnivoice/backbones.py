"""Feed the backbone in each of its two formats."""

from functools import cached_property
from typing import Any

import numpy as np
import onnx

from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.bundle.onnx_file import read_onnx
from voxkiln.runtime.engines.omnivoice import layout
from voxkiln.runtime.engines.omnivoice.decoding import Backbone, Cache, Floats, guided_choice
from voxkiln.runtime.engines.omnivoice.layout import Codes, OmniVoiceDetails
from voxkiln.runtime.engines.omnivoice.prompt import Prompt
from voxkiln.runtime.errors import damaged
from voxkiln.runtime.placement import Placement
from voxkiln.runtime.targets import Graph

NO_TEXT = np.empty(0, np.int64)


class _GraphBackbone(Backbone):
    def __init__(self, bundle: Bundle, placement: Placement) -> None:
        manifest = bundle.manifest
        self.details = OmniVoiceDetails.of(bundle)
        self._float = layout.FLOAT_TYPES[manifest.precision]
        self._slots = layout.cache_slots(self.details.layers)
        files = layout.file_names(manifest.format, manifest.precision)
        self._graph = placement.open("backbone", layout.graph_path(bundle, files.backbone))

    def _zeros(self, rows: int) -> dict[str, Any]:
        zeros = np.zeros((1, self.details.cache_heads, rows, self.details.head_size), self._float)
        return {f"past_{slot}": zeros for slot in self._slots}

    def _cache(self, outputs: dict[str, Any], prompt: Prompt) -> Cache:
        return Cache({f"past_{slot}": outputs[f"present_{slot}"] for slot in self._slots}, prompt.rows)


class LeanBackbone(_GraphBackbone):
    """A prediction is the target's hidden rows, which stay on the device for the head to read."""

    def __init__(self, bundle: Bundle, placement: Placement) -> None:
        super().__init__(bundle, placement)
        self._placement = placement
        self._head_file = bundle.file(layout.HEAD)
        self._head = placement.open("backbone", self._head_file)
        table = bundle.file(layout.TEXT_TABLE)
        try:
            self._text_table = np.load(table, mmap_mode="r", allow_pickle=False)
        except ValueError as error:
            raise damaged(table, error) from None

    def whole(self, prompt: Prompt, target: Codes) -> tuple[Any, Cache]:
        outputs = self._run(prompt.ids, np.hstack([prompt.reference, target]), prompt.rows, Cache(self._zeros(0), 0))
        return outputs["hidden"], self._cache(outputs, prompt)

    def cached(self, cache: Cache, target: Codes) -> Any:
        return self._run(NO_TEXT, target, 0, cache)["hidden"]

    def unconditional(self, target: Codes) -> Any:
        return self.cached(Cache(self._zeros(0), 0), target)

    def choose(self, conditional: Any, unconditional: Any, guidance: float) -> tuple[Codes, Floats]:
        outputs = self._head.run_resident(_head_inputs(conditional, unconditional, guidance), ("tokens", "scores"))
        return outputs["tokens"].T, outputs["scores"].T

    def logits(self, prediction: Any) -> Floats:
        outputs = self._opened_head.run_resident(_head_inputs(prediction, prediction, 0), (layout.HEAD_LOGITS,))
        return np.asarray(outputs[layout.HEAD_LOGITS].transpose(1, 0, 2))

    @cached_property
    def _opened_head(self) -> Graph:
        head = read_onnx(self._head_file)
        head.graph.output.append(onnx.helper.make_tensor_value_info(layout.HEAD_LOGITS, onnx.TensorProto.FLOAT, None))
        return self._placement.open("backbone", head.SerializeToString())

    def _run(self, ids: Codes, codes: Codes, prefix_rows: int, past: Cache) -> dict[str, Any]:
        inputs = {
            "text_embeddings": np.asarray(self._text_table[ids])[None],
            "audio_codes": codes.astype(np.int32)[None],
            "position_ids": past.rows + np.arange(len(ids) + codes.shape[1], dtype=np.int64)[None],
            "prefix_rows": np.array([prefix_rows], np.int64),
        }
        return self._graph.run_resident(inputs | past.tensors, ())


def _head_inputs(conditional: Any, unconditional: Any, guidance: float) -> dict[str, Any]:
    return {"conditional": conditional, "unconditional": unconditional, "guidance": np.array([guidance], np.float32)}


class BridgeBackbone(_GraphBackbone):
    """Fed as the OmniVoice Vulkan Bridge feeds it. A prediction is the target's logits, on the host."""

    def whole(self, prompt: Prompt, target: Codes) -> tuple[Any, Cache]:
        frames = target.shape[1]
        outputs = self._run(
            prompt.ids, np.hstack([prompt.reference, target]), Cache(self._zeros(prompt.rows + frames), 0)
        )
        return outputs["audio_logits"][0, :, -frames:], self._cache(outputs, prompt)

    def cached(self, cache: Cache, target: Codes) -> Any:
        return self._run(NO_TEXT, target, cache)["audio_logits"][0]

    def unconditional(self, target: Codes) -> Any:
        return self.cached(Cache(self._zeros(target.shape[1]), 0), target)

    def choose(self, conditional: Any, unconditional: Any, guidance: float) -> tuple[Codes, Floats]:
        return guided_choice(self.logits(conditional), self.logits(unconditional), guidance)

    def logits(self, prediction: Any) -> Floats:
        return np.asarray(prediction, np.float32)

    def _run(self, ids: Codes, codes: Codes, past: Cache) -> dict[str, Any]:
        rows = np.arange(len(ids) + codes.shape[1], dtype=np.int64)[None]
        inputs = {
            "input_ids": np.hstack([np.tile(ids, (len(codes), 1)), codes])[None],
            "audio_mask": rows >= len(ids),
            "attention_mask": np.ones((1, 1, rows.size, past.rows + rows.size), bool),
            "position_ids": past.rows + rows,
            "target_positions": past.rows + rows,
        }
        return self._graph.run_resident(inputs | past.tensors, ("audio_logits",))


BACKBONES = {"lean": LeanBackbone, "bridge": BridgeBackbone}
