"""The two text graphs. They are shipped unchanged, so only their inputs and outputs follow the release exactly."""

from torch import Tensor, nn

from voxkiln.export.supertonic.stand_in.layers import ConvNeXt, StyleBlock

VOCABULARY = 8322
# ASCII, Latin, combining marks, Greek, Cyrillic, Arabic, Devanagari, Hangul jamo, punctuation and kana.
_BLOCKS = (
    (0x20, 0x7F), (0xA1, 0xAD), (0xAE, 0x180), (0x300, 0x500), (0x600, 0x700), (0x900, 0x980), (0x1100, 0x1200),
    (0x2010, 0x2027), (0x2039, 0x203B), (0x3001, 0x3100),
)  # fmt: skip


def indexer() -> list[int]:
    """A token id for each code point, or -1. The kanji are those of Shift JIS."""
    kanji = (point for point in range(0x4E00, 0xA000) if chr(point).encode("shift_jis", "ignore"))
    table = [-1] * 0x10000
    for index, point in enumerate([*(point for block in _BLOCKS for point in range(*block)), *kanji]):
        table[point] = index
    return table


class _TextNetwork(nn.Module):
    def __init__(self, width: int, style: int, outputs: int) -> None:
        super().__init__()
        self.char_embedder = nn.Embedding(VOCABULARY, width)
        self.convnext = ConvNeXt(width, (1, 1, 2, 2, 4, 4))
        self.style = StyleBlock(width, style)
        self.proj_out = nn.Conv1d(width, outputs, 1)

    def encode(self, ids: Tensor, style: Tensor, mask: Tensor) -> Tensor:
        x = self.convnext(self.char_embedder(ids).transpose(1, 2), mask)
        result: Tensor = self.proj_out(self.style(x, style, style, mask))
        return result


class TextEncoder(_TextNetwork):
    def __init__(self, width: int) -> None:
        super().__init__(width, 256, 256)

    def forward(self, ids: Tensor, style: Tensor, mask: Tensor) -> Tensor:
        return self.encode(ids, style, mask) * mask


class DurationPredictor(_TextNetwork):
    def __init__(self, width: int) -> None:
        super().__init__(width, 16, 1)

    def forward(self, ids: Tensor, style: Tensor, mask: Tensor) -> Tensor:
        # About a frame a token, as in speech, so that either of a bucket's two limits can be the one that binds.
        return 0.3 + (0.06 * self.encode(ids, style, mask).tanh().exp() * mask).sum((1, 2))
