"""Symbols to the prior over latent frames: a post-norm transformer with relative positions."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from voxkiln.train.vits.architecture import Architecture
from voxkiln.train.vits.layers import ChannelNorm, same_conv

WINDOW = 4
OFFSETS = 2 * WINDOW + 1
DROPOUT = 0.1


class Neighbours:
    """Index tables between [query, key] and [query, offset], shared by all layers."""

    def __init__(self, mask: Tensor, heads: int) -> None:
        batch, _, length = mask.shape
        position = torch.arange(length, device=mask.device)
        offset = position[None, :] - position[:, None] + WINDOW
        key = position[:, None] + torch.arange(OFFSETS, device=mask.device) - WINDOW
        self.offset_of_key = offset.clamp(0, OFFSETS - 1).expand(batch, heads, -1, -1)
        self.in_window = ((offset >= 0) & (offset < OFFSETS)).float()
        self.in_text = ((key >= 0) & (key < length)).float()
        self.key_of_offset = (key * self.in_text.long()).expand(batch, heads, -1, -1)
        self.padding = (mask[:, :, None, :] - 1) * 1e4


class Attention(nn.Module):
    def __init__(self, channels: int, heads: int) -> None:
        super().__init__()
        self.heads, self.width = heads, channels // heads
        self.conv_q, self.conv_k, self.conv_v, self.conv_o = (same_conv(channels, channels) for _ in range(4))
        for conv in (self.conv_q, self.conv_k, self.conv_v):
            nn.init.xavier_uniform_(conv.weight)
        self.emb_rel_k = nn.Parameter(torch.randn(1, OFFSETS, self.width) * self.width**-0.5)
        self.emb_rel_v = nn.Parameter(torch.randn(1, OFFSETS, self.width) * self.width**-0.5)
        self.dropout = nn.Dropout(DROPOUT)

    def forward(self, x: Tensor, near: Neighbours) -> Tensor:
        """[batch, hidden, symbols], in and out."""
        query, key, value = (
            conv(x).reshape(x.shape[0], self.heads, self.width, -1) for conv in (self.conv_q, self.conv_k, self.conv_v)
        )
        query = query * self.width**-0.5
        by_offset = (self.emb_rel_k @ query).transpose(2, 3)
        scores = query.transpose(2, 3) @ key + by_offset.gather(3, near.offset_of_key) * near.in_window
        weights = self.dropout(torch.softmax(scores + near.padding, dim=3))
        mixed = (
            weights @ value.transpose(2, 3) + (weights.gather(3, near.key_of_offset) * near.in_text) @ self.emb_rel_v
        )
        output: Tensor = self.conv_o(mixed.transpose(2, 3).reshape(x.shape[0], self.heads * self.width, -1))
        return output


class FeedForward(nn.Module):
    def __init__(self, channels: int, inner_channels: int) -> None:
        super().__init__()
        self.conv_1 = same_conv(channels, inner_channels, 3)
        self.conv_2 = same_conv(inner_channels, channels, 3)
        self.dropout = nn.Dropout(DROPOUT)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        """[batch, hidden, symbols], in and out."""
        output: Tensor = self.conv_2(self.dropout(functional.relu(self.conv_1(x * mask))) * mask)
        return output


class Transformer(nn.Module):
    def __init__(self, size: Architecture) -> None:
        super().__init__()
        layers, channels = range(size.text_layers), size.hidden_channels
        self.heads = size.heads
        self.attn_layers = nn.ModuleList(Attention(channels, size.heads) for _ in layers)
        self.norm_layers_1 = nn.ModuleList(ChannelNorm(channels) for _ in layers)
        self.ffn_layers = nn.ModuleList(FeedForward(channels, size.filter_channels) for _ in layers)
        self.norm_layers_2 = nn.ModuleList(ChannelNorm(channels) for _ in layers)
        self.dropout = nn.Dropout(DROPOUT)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        """[batch, hidden, symbols], in and out."""
        near = Neighbours(mask, self.heads)
        layers = zip(self.attn_layers, self.norm_layers_1, self.ffn_layers, self.norm_layers_2, strict=True)
        for attend, first, feed_forward, second in layers:
            x = first(x + self.dropout(attend(x, near)))
            x = second(x + self.dropout(feed_forward(x, mask)))
        return x * mask


class TextEncoder(nn.Module):
    def __init__(self, size: Architecture) -> None:
        super().__init__()
        self.latent_channels = size.latent_channels
        self.emb = nn.Embedding(size.symbols, size.hidden_channels)
        nn.init.normal_(self.emb.weight, std=size.hidden_channels**-0.5)
        self.encoder = Transformer(size)
        self.proj = same_conv(size.hidden_channels, 2 * size.latent_channels) if size.decoder == "hifi-gan" else None

    def forward(self, ids: Tensor, mask: Tensor) -> tuple[Tensor, ...]:
        """[batch, symbols] to hidden states [batch, hidden, symbols], then the prior, if there is one.

        Its mean and its log standard deviation are each [batch, latent, symbols].
        """
        hidden = self.encoder(self.emb(ids).transpose(1, 2) * self.emb.embedding_dim**0.5, mask)
        if self.proj is None:
            return (hidden,)
        mean, log_std = (self.proj(hidden) * mask).split(self.latent_channels, dim=1)
        return hidden, mean, log_std
