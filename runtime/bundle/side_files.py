"""Files that `cpu` does not read: a bundle's web page, sherpa-onnx's word list, and the layer plan for `native`.

`verify` compares each file's hash with the hash that its exporter recorded.
"""

from voxkiln.runtime.bundle.manifest import Bundle, Details


class SideFiles(Details):
    side_files: dict[str, str] = {}  # noqa: RUF012 - pydantic copies it


def side_files(bundle: Bundle) -> dict[str, str]:
    return SideFiles.of(bundle).side_files
