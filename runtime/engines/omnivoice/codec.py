"""Run the codec's two graphs, each loaded when it is first needed."""

from functools import cached_property

import numpy as np

from voxkiln.runtime.audio.samples import Audio
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.console import warn
from voxkiln.runtime.engines.omnivoice.layout import Codes, file_names, graph_files, graph_path
from voxkiln.runtime.errors import VoxkilnError, first_line
from voxkiln.runtime.placement import Placement
from voxkiln.runtime.targets import Graph


class Codec:
    def __init__(self, bundle: Bundle, placement: Placement) -> None:
        self._bundle = bundle
        self._placement = placement
        self._files = file_names(bundle.manifest.format, bundle.manifest.precision)
        self._encoder: Graph | None = None
        # A message for the user, set if the encoder fell back to the CPU.
        self.notice: str | None = None

    @property
    def encoder_hashes(self) -> list[str]:
        return [self._bundle.manifest.files[name].sha256 for name in graph_files(self._bundle, self._files.encoder)]

    def decode(self, codes: Codes) -> Audio:
        return self._decoder.run({"audio_codes": codes[None]})["audio_values"].reshape(-1)

    def encode(self, audio: Audio) -> Codes:
        """The encoder may fall back to the CPU: it runs once per voice, and is the hardest graph to fit on a GPU."""
        model, inputs = graph_path(self._bundle, self._files.encoder), {"input_values": audio[None, None]}
        try:
            self._encoder = self._encoder or self._placement.open("encoder", model)
            return np.asarray(self._encoder.run(inputs)["audio_codes"][0])
        except VoxkilnError as error:
            name = self._placement.name_for("encoder")
            if self.notice or name == self._placement.default:
                raise
            self.notice = f"the encoder ran on the CPU, since it failed on {name}: {first_line(error)}"
        self._encoder = self._placement.graph_target("encoder").open_on_host(model)
        codes = self.encode(audio)
        warn(self.notice)
        return codes

    @cached_property
    def _decoder(self) -> Graph:
        return self._placement.open("decoder", graph_path(self._bundle, self._files.decoder))
