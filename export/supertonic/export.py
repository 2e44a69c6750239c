"""Gather a bundle of float graphs, with probes from the source model and the terms that go with the weights."""

import shutil
from pathlib import Path
from typing import Any

from voxkiln.export.backends import FloatOptions
from voxkiln.export.backends.pulsar2.files import write_instructions
from voxkiln.export.supertonic.conversion import DETAILS
from voxkiln.export.supertonic.options import TRAITS
from voxkiln.export.supertonic.source import LICENCE, Source
from voxkiln.export.supertonic.tolerances import RewriteTolerances
from voxkiln.export.supertonic.utterances import probes
from voxkiln.runtime.bundle.manifest import Bundle, Licence, Manifest
from voxkiln.runtime.bundle.origin import ORIGIN, Origin
from voxkiln.runtime.console import warn
from voxkiln.runtime.engines.supertonic import layout
from voxkiln.runtime.engines.supertonic.layout import Bucket
from voxkiln.runtime.storage import files_under, read_json
from voxkiln.runtime.verification.checks import CHECKS

_TERMS = "OpenRAIL-M, from Supertone. Its limits on use bind every copy and conversion"
_REWRITTEN = "Some operators of the estimator and the vocoder are written as others, and no weight was retrained. "
_CHANGES = """\
The estimator and the vocoder were changed, and no weight was retrained:

- Their shapes are fixed to the buckets {buckets} (T text tokens, L latent frames), and constants are folded.
- The time embedding, the rotary tables and the Euler step were moved out of the estimator.
- Unused frames are filled with the last valid one, and edge padding is written as Slice, Tile and Concat.
- Erf is approximated with Tanh.
- The vocoder's 1-D convolutions are written as 2-D ones.
- Any .axmodel file is one of these graphs, quantised by Pulsar2 to 8-bit weights and 16-bit activations.
- The calibration archives and the probes hold outputs of the source model.

The other model files are unchanged.
"""


def export(options: FloatOptions, out: Path, source: Path, static: Path | None = None) -> None:
    """`static` is the convert stage's folder. Without it, the bundle has the source's own dynamic graphs."""
    original, fields = Source(source), options.manifest_fields
    details: dict[str, Any] = {"voices": original.voices}
    if static is None:
        _copy(source, out, but={ORIGIN})
        groups = {"dynamic": layout.DYNAMIC_PROBES}
        details["exact_snr_db"] = RewriteTolerances.of(original).exact_snr_db
        changes = _REWRITTEN if options.split else "The model files are unchanged. "
        changes += "The probes hold outputs of the model.\n"
    else:
        _copy(source, out, but={ORIGIN, layout.ESTIMATOR, layout.VOCODER})
        _copy(static, out, but={CHECKS, DETAILS})
        fields |= {"format": TRAITS.own_static_format, "format_version": 1}
        details |= read_json(static / DETAILS)
        groups = {str(Bucket(*sizes)): Bucket(*sizes) for sizes in details["buckets"]}
        changes = _CHANGES.format(buckets=", ".join(groups))
        write_instructions(out)
    for group, bucket in groups.items():
        for probe in probes(original, bucket):
            probe.save(out, group)
    licence = _licence(original)
    made_from = "random weights in the architecture of" if original.stand_in else "the weights of"
    notice = f"This bundle was made by voxkiln from {made_from} Supertonic 3.\nTerms: {licence.terms}.\n\n{changes}"
    (out / "NOTICE").write_text(notice, "utf-8", newline="\n")
    manifest = Manifest(
        family="supertonic",
        sample_rate=original.host.geometry.sample_rate,
        weights="stand-in" if original.stand_in else "real",
        source=Origin.read(source).as_json(),
        licences=[licence],
        details=details,
        **fields,
    )
    Bundle.seal(out, manifest)


def _licence(source: Source) -> Licence:
    present = (source.folder / LICENCE).is_file()
    if not present:
        warn(f"the source has no {LICENCE}. Put the model's beside onnx/ and build again before you share the bundle")
    terms = "none, since they are random" if source.stand_in else _TERMS
    return Licence(covers="the weights and voices", terms=terms, file=LICENCE if present else None)


def _copy(folder: Path, out: Path, but: set[str]) -> None:
    for name, path in files_under(folder).items():
        if name not in but:
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, out / name)
