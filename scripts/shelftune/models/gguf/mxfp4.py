"""MXFP4, in which gpt-oss keeps its experts: 32 values of 4 bits share a power of two.

A checkpoint has neighbouring values in one byte, and the powers apart. A GGUF block is the power,
then 16 bytes that hold values j and j + 16.
"""

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]

VALUES = (0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6)
EXPONENT_BIAS = 127


def to_gguf(blocks: Bytes, scales: Bytes) -> Bytes:
    """From rows of 16 bytes a block and of their powers, to rows of 17 bytes a block."""
    halves = blocks.reshape(-1, 2, 8)
    first, second = (halves[:, half].astype("<u2") for half in (0, 1))
    # As little-endian pairs of bytes, which is much faster than writing every second byte.
    pairs = (first & 0x0F) | (second & 0x0F) << 4 | (first & 0xF0) << 4 | (second & 0xF0) << 8
    joined = np.concatenate([scales.reshape(-1, 1), pairs.view(np.uint8)], axis=1)
    return joined.reshape(len(blocks), -1)


def from_gguf(rows: Bytes) -> tuple[Bytes, Bytes]:
    """The blocks and the scales."""
    joined = rows.reshape(-1, 17)
    even, odd = joined[:, 1::2], joined[:, 2::2]
    blocks = np.hstack([(even & 0x0F) | odd << 4, even >> 4 | (odd & 0xF0)], dtype=np.uint8)
    return blocks.reshape(len(rows), -1), joined[:, 0].reshape(len(rows), -1)
