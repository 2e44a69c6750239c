"""The folder that the fetch stage gathers, in the layout of the makers' repository."""

from functools import cached_property
from pathlib import Path

from voxkiln.runtime.engines.supertonic import layout
from voxkiln.runtime.engines.supertonic.host import Host
from voxkiln.runtime.engines.supertonic.sampling import DynamicEstimator, Vocoder
from voxkiln.runtime.engines.supertonic.styles import Style, in_order, read_style
from voxkiln.runtime.storage import read_json
from voxkiln.runtime.targets.cpu import Cpu

# Each graph's inputs and its output.
GRAPHS = {
    layout.DURATION_PREDICTOR: (("text_ids", "style_dp", "text_mask"), "duration"),
    layout.TEXT_ENCODER: (("text_ids", "style_ttl", "text_mask"), "text_emb"),
    layout.ESTIMATOR: (
        ("noisy_latent", "text_emb", "style_ttl", "latent_mask", "text_mask", "current_step", "total_step"),
        "denoised_latent",
    ),
    layout.VOCODER: (("latent",), "wav_tts"),
}
REQUIRED = (layout.CONFIG, layout.INDEXER, *GRAPHS)
LICENCE = "LICENSE"
# A key in tts.json, by which a copied stand-in is still recognised as a stand-in.
STAND_IN_KEY = "voxkiln_stand_in"


class Source:
    """The source model, which every export is measured against."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.host = Host(folder.joinpath, Cpu().open)

    @property
    def stand_in(self) -> bool:
        return bool(read_json(self.folder / layout.CONFIG).get(STAND_IN_KEY))

    @cached_property
    def voices(self) -> list[str]:
        return in_order(path.stem for path in (self.folder / layout.VOICES).glob("[!.]*.json"))

    def style(self, voice: str) -> Style:
        return read_style(self.folder / layout.VOICES / f"{voice}.json")

    @cached_property
    def estimator(self) -> DynamicEstimator:
        return DynamicEstimator(Cpu().open(self.folder / layout.ESTIMATOR))

    @cached_property
    def vocoder(self) -> Vocoder:
        return Vocoder(Cpu().open(self.folder / layout.VOCODER), self.host.geometry)
