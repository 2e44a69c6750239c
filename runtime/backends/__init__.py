"""What the runtime knows of a back end. Each module here is named after a format, and exposes its `DESCRIPTOR`."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Literal

from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.errors import TargetUnavailable
from voxkiln.runtime.native.layer_plan import LAYER_PLAN
from voxkiln.runtime.placement import Placement
from voxkiln.runtime.targets import target_class
from voxkiln.runtime.verification.checks import Check
from voxkiln.runtime.verification.consistency import StatedValues, asked_for


@dataclass(frozen=True)
class Descriptor:
    """The targets of one format, and the checks of its own files. `device_files` are those of the device graphs."""

    # `verify` tries these targets. Passing on one of them earns the verdict "verified".
    made_for: tuple[str, ...]
    # These targets earn that verdict too, but are tried only when the user names them.
    on_request: tuple[str, ...] = ()
    # These targets simulate the hardware. They show what to expect, and prove nothing.
    previews: tuple[str, ...] = ()
    # The target that speaks when none is named. `verify` always tries it.
    default: str = "cpu"
    # Whether the model is left whole, split between a host and a device, or also fixed in length.
    graphs: Literal["whole", "split", "static"] = "split"
    # Whether a bundle that has a plan of layers speaks on `native`, which `verify` then tries too.
    takes_kernels: bool = False

    @property
    def proofs(self) -> tuple[str, ...]:
        return (*self.made_for, *self.on_request)

    @property
    def supported(self) -> list[str]:
        return list(dict.fromkeys((self.default, *self.proofs, *self.previews, *["native"] * self.takes_kernels)))

    def targets_to_verify(self, bundle: Bundle) -> list[str]:
        has_plan = self.takes_kernels and LAYER_PLAN in bundle.manifest.files
        return list(dict.fromkeys((self.default, *["native"] * has_plan, *self.made_for)))

    def fastest_target(self, bundle: Bundle) -> str:
        if self.takes_kernels:
            with suppress(TargetUnavailable), closing(target_class("native")()) as target:
                target.accept(bundle)
                return "native"
        return self.default

    def required_files(self, bundle: Bundle, device_files: Sequence[str]) -> Iterable[str]:
        return ()

    def file_checks(self, bundle: Bundle, device_files: Sequence[str]) -> Iterable[Check]:
        return ()

    def expected_precision(self, bundle: Bundle) -> StatedValues:
        """What the manifest's `precision` has to agree with."""
        return asked_for(bundle, "precision")

    def observing(self, bundle: Bundle, placement: Placement, replay: Iterator[Check]) -> Iterator[Check]:
        """The checks of a replay of the probes, and then any that the back end makes of what it saw meanwhile."""
        return replay
