"""Keep each file of a page small enough for a static host, without storing anything twice."""

from pathlib import Path

from voxkiln.convert.graphs import load
from voxkiln.export.backends.webgpu.graphs import save

# Cloudflare Pages takes 25 MiB a file, and so does an upload to GitHub from a browser.
LARGEST_FILE_BYTES = 25_000_000
# The first format version in which a VITS or Kokoro graph keeps its weights in other files.
PARTS_VERSION = 4


def split_graph(path: Path) -> list[str]:
    """Move a large graph's weights to ONNX external data, which any ONNX Runtime reads. Returns the new files."""
    if path.stat().st_size <= LARGEST_FILE_BYTES:
        return []
    model = load(path)
    # The file is a hard link into the cache, so it must not be written into.
    path.unlink()
    return save(model, path, LARGEST_FILE_BYTES)


def split_file(path: Path) -> list[Path]:
    """Replace a large file with parts that the page joins. They keep its suffix, by which hosts choose to compress."""
    if path.stat().st_size <= LARGEST_FILE_BYTES:
        return [path]
    parts: list[Path] = []
    with path.open("rb") as whole:
        while content := whole.read(LARGEST_FILE_BYTES):
            parts.append(path.with_stem(f"{path.stem}.part{len(parts) + 1}"))
            parts[-1].write_bytes(content)
    path.unlink()
    return parts
