"""A Triton kernel that multiplies rows by their experts' MXFP4 matrices, unpacked in registers.

The rows are sorted by expert. A program takes one tile of one expert's rows, and finds which from
the experts' row counts on the GPU, so the host never waits to learn them.
"""

import triton
import triton.language as tl

COLUMNS = 128
DEPTH = 64
FEW_ROWS, MANY_ROWS = 16, 64
"""The heights of a tile: for decoding, when an expert has few rows, and for all else."""


@triton.jit
def _unpacked(blocks, scales, row, column, N, K, HEIGHT: tl.constexpr, WIDTH: tl.constexpr):
    """A tile of an N by K matrix, in float32, with zeros beyond its edges."""
    rows = row + tl.arange(0, HEIGHT)[:, None]
    pairs = column // 2 + tl.arange(0, WIDTH // 2)[None, :]
    groups = column // 32 + tl.arange(0, WIDTH // 32)[None, :]
    packed = tl.load(blocks + rows * (K // 2) + pairs, (rows < N) & (pairs < K // 2), 0)
    powers = tl.load(scales + rows * (K // 32) + groups, (rows < N) & (groups < K // 32), 0)
    codes = tl.interleave(packed & 15, packed >> 4).to(tl.uint16)
    # A code's bits, moved to their places in a float16, spell its value times 2 ** -14.
    small = ((codes & 7) << 9 | (codes & 8) << 12).to(tl.uint16).to(tl.float16, bitcast=True)
    factors = (powers.to(tl.uint32) << 23).to(tl.float32, bitcast=True) * 16384.0
    grouped = tl.reshape(small.to(tl.float32), (HEIGHT, WIDTH // 32, 32))
    return tl.reshape(grouped * factors[:, :, None], (HEIGHT, WIDTH))


@triton.jit
def grouped_product(
    inputs,
    blocks,
    scales,
    bias,
    edges,
    outputs,
    N: tl.constexpr,
    K: tl.constexpr,
    EXPERTS: tl.constexpr,
    PADDED_EXPERTS: tl.constexpr,
    BACKWARD: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    DEPTH: tl.constexpr,
):
    """inputs @ W.T + bias, or inputs @ W going backward, where each expert's W is N by K.

    Expert e has the rows from edges[e] to edges[e + 1]. PADDED_EXPERTS is a power of two.
    """
    numbers = tl.arange(0, PADDED_EXPERTS)
    starts = tl.load(edges + numbers, numbers < EXPERTS, 0)
    stops = tl.load(edges + numbers + 1, numbers < EXPERTS, 0)
    tiles = (stops - starts + ROWS - 1) // ROWS
    tile = tl.program_id(1)
    passed = tl.cumsum(tiles, 0) <= tile
    expert = tl.sum(passed.to(tl.int32), 0)
    if expert < EXPERTS:
        first = tl.load(edges + expert) + (tile - tl.sum(tl.where(passed, tiles, 0), 0)) * ROWS
        rows = (first + tl.arange(0, ROWS)[:, None]).to(tl.int64)
        owned = rows < tl.load(edges + expert + 1)
        own_blocks = blocks + expert.to(tl.int64) * (N * K // 2)
        own_scales = scales + expert.to(tl.int64) * (N * K // 32)
        IN: tl.constexpr = N if BACKWARD else K
        OUT: tl.constexpr = K if BACKWARD else N
        column = tl.program_id(0) * COLUMNS
        total = tl.zeros((ROWS, COLUMNS), tl.float32)
        for start in range(0, IN, DEPTH):
            inner = start + tl.arange(0, DEPTH)[None, :]
            values = tl.load(inputs + rows * IN + inner, owned & (inner < IN), 0.0)
            if BACKWARD:
                weights = _unpacked(own_blocks, own_scales, start, column, N, K, DEPTH, COLUMNS)
            else:
                weights = _unpacked(own_blocks, own_scales, column, start, N, K, COLUMNS, DEPTH)
                weights = tl.trans(weights)
            total = tl.dot(values, weights.to(values.dtype), total)
        columns = column + tl.arange(0, COLUMNS)[None, :]
        if not BACKWARD:
            total += tl.load(bias + expert * N + columns, columns < N, 0.0).to(tl.float32)
        rounded = total.to(outputs.dtype.element_ty)
        tl.store(outputs + rows * OUT + columns, rounded, owned & (columns < OUT))


def constants(experts: int, n: int, k: int, rows: int, backward: bool) -> dict[str, int]:
    """The kernel is compiled once for each set of these."""
    return {
        "N": n,
        "K": k,
        "EXPERTS": experts,
        "PADDED_EXPERTS": max(2, triton.next_power_of_2(experts)),
        "BACKWARD": backward,
        "ROWS": FEW_ROWS if rows <= FEW_ROWS * experts else MANY_ROWS,
        "COLUMNS": COLUMNS,
        "DEPTH": DEPTH,
    }
