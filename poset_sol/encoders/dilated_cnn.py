"""The labeller of Spalević et al. (2020): dilated convolutions over a sequence of tokens."""

import math
from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

_WINDOW = 8192  # Positions encoded at once, so that memory does not grow with a sequence's length.


class DilatedCNN(nn.Module):
    """Embed tokens, convolve with growing dilation, and pool over positions.

    The defaults are the published labeller. Its linear map to the labels commutes with the mean
    over positions, so that map is the head's and runs once a sequence, after the pooling. Padding
    is zeroed after every layer: a sequence's features do not depend on its batch.

    Args:
        in_features: Size of the alphabet. Token 0 is padding, and only ever ends a row.
        embedding: Width of the token embedding.
        channels: Width of each layer.
        kernel_size: Odd filter width, for all layers or for each.
        dilation_base: Layer ``i`` has dilation ``dilation_base ** i``.
        downsample: Keep the maximum of every so many positions, after all layers or after each.
        pooling: Summary over positions; ``mean_max`` joins both and doubles ``out_features``.
        normalize: Layer-normalise the features that enter each later layer, and the pooled ones.
        dropout: Share of the pooled features dropped in training.

    Shapes:
        ``[batch, length]`` integers ``-> [batch, out_features]``

    Example:
        >>> DilatedCNN(22, channels=[8, 12])(torch.tensor([[3, 1, 4], [1, 5, 0]])).shape
        torch.Size([2, 12])
    """

    def __init__(
        self,
        in_features: int,
        embedding: int = 16,
        channels: Sequence[int] = (32, 64, 128, 256, 512, 512),
        kernel_size: int | Sequence[int] = 3,
        dilation_base: int = 2,
        downsample: int | Sequence[int] = 1,
        pooling: Literal["mean", "max", "mean_max"] = "mean",
        normalize: bool = False,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        if not channels or min(*channels, embedding, dilation_base) < 1:
            raise ValueError("channels, embedding and dilation_base must be positive")
        if pooling not in ("mean", "max", "mean_max"):
            raise ValueError(f"pooling must be mean, max or mean_max, got {pooling!r}")
        sizes = _per_layer("kernel_size", kernel_size, len(channels))
        if any(size % 2 == 0 for size in sizes):
            raise ValueError(f"kernel_size must be odd, got {kernel_size}")
        self.downsample = _per_layer("downsample", downsample, len(channels))
        self.pooling = pooling
        self.out_features = channels[-1] * (2 if pooling == "mean_max" else 1)

        norm = nn.LayerNorm if normalize else nn.Identity
        widths = [embedding, *channels]
        self.embedding = nn.Embedding(in_features, embedding, padding_idx=0)
        self.norms = nn.ModuleList([nn.Identity(), *(norm(width) for width in channels[:-1])])
        self.convs = nn.ModuleList()
        stride, reach = 1, 0
        for i, size in enumerate(sizes):
            # Two-dimensional, as only those kernels take channels last without a transposed copy.
            conv = nn.Conv2d(
                widths[i],
                widths[i + 1],
                (1, size),
                padding=(0, dilation_base**i * (size // 2)),
                dilation=(1, dilation_base**i),
            )
            nn.init.kaiming_normal_(conv.weight, nonlinearity="linear" if normalize else "relu")
            self.convs.append(conv)
            reach += stride * dilation_base**i * (size // 2)
            stride *= self.downsample[i]
        self.output = nn.Sequential(norm(self.out_features), nn.Dropout(dropout))
        self._stride = stride
        self._margin = stride * math.ceil(reach / stride)

    def forward(self, tokens: Tensor) -> Tensor:
        if tokens.is_floating_point():
            raise ValueError("DilatedCNN reads sequences, not vectors: use the MLP encoder")
        stride, margin = self._stride, self._margin
        window = stride * math.ceil(_WINDOW / stride)
        sums, maxima = [], []
        for start in range(0, tokens.shape[1], window):
            first = max(start - margin, 0)
            x = self._positions(tokens[:, first : start + window + margin])
            if tokens.shape[1] > window:
                x = x[:, (start - first) // stride : (start - first + window) // stride]
            if self.pooling != "max":
                sums.append(x.sum(1, dtype=torch.promote_types(x.dtype, torch.float32)))
            if self.pooling != "mean":
                maxima.append(F.max_pool2d(_as_image(x), (1, x.shape[1])).flatten(1))
        pooled = []
        if sums:
            lengths = (tokens[:, ::stride] != 0).sum(1, keepdim=True).clamp(min=1)
            pooled.append((torch.stack(sums).sum(0) / lengths).to(x.dtype))
        if maxima:
            pooled.append(torch.stack(maxima).amax(0))
        return self.output(torch.cat(pooled, 1))

    def _positions(self, tokens: Tensor) -> Tensor:
        """The last layer's ``[batch, positions, channels]``: never negative, zero on padding."""
        x = self.embedding(tokens.long())
        real = (tokens != 0).unsqueeze(-1)
        for norm, conv, step in zip(self.norms, self.convs, self.downsample, strict=True):
            if not isinstance(norm, nn.Identity):
                x = norm(x) * real
            image = conv(_as_image(x)).mul_(_as_image(real))
            if step > 1:
                # The zeros of padding can only win where the ReLU gives zero anyway.
                image, real = F.max_pool2d(image, (1, step), ceil_mode=True), real[:, ::step]
            x = image.relu_().permute(0, 2, 3, 1).squeeze(1)
        return x


def _as_image(x: Tensor) -> Tensor:
    return x.unsqueeze(1).permute(0, 3, 1, 2)


def _per_layer(name: str, value: int | Sequence[int], layers: int) -> list[int]:
    values = [value] * layers if isinstance(value, int) else list(value)
    if len(values) != layers or min(values) < 1:
        raise ValueError(f"{name} must be one positive number or {layers} of them, got {value}")
    return values
