"""A Triton kernel that multiplies rows by their experts' MXFP4 matrices, unpacked in registers.

The rows are sorted by expert. A program takes one tile of one expert's rows, and finds which from
the experts' row counts on the GPU, so the host never waits to learn them.
"""

import triton
import triton.language as tl


def _tile(rows: int, columns: int, warps: int, stages: int) -> triton.Config:
    sides = {"ROWS": rows, "COLUMNS": columns, "DEPTH": 64}
    return triton.Config(sides, num_warps=warps, num_stages=stages)


TILES = [
    _tile(16, 128, 4, 3),
    _tile(16, 64, 4, 3),
    _tile(32, 128, 4, 3),
    _tile(64, 128, 4, 3),
    _tile(64, 128, 8, 3),
    _tile(128, 128, 8, 3),
    _tile(128, 128, 8, 2),
    _tile(128, 64, 4, 3),
]
"""The candidates, which are timed on the GPU once for each product and load."""
LEAST_LOAD, MOST_LOAD = 16, 256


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
    load,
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
    `load` is there only to choose the tile.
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


def _suited(tiles: list[triton.Config], arguments: dict[str, int], **_: int) -> list[triton.Config]:
    """A high tile would be mostly empty with few rows, and a low one unpacks more often."""
    highest = min(arguments["load"], 128)
    return [tile for tile in tiles if highest // 2 <= tile.kwargs["ROWS"] <= highest]


tuned_product = triton.autotune(
    # The interpreter cannot time anything.
    TILES[3:4] if triton.knobs.runtime.interpret else TILES,
    key=["load", "N", "K", "EXPERTS", "BACKWARD"],
    prune_configs_by={"early_config_prune": _suited},
    cache_results=True,
)(grouped_product)


def load_of(rows: int, experts: int) -> int:
    """An expert's mean number of rows, rounded up to one of a few values."""
    return min(max(int(triton.next_power_of_2(rows // experts)), LEAST_LOAD), MOST_LOAD)


def constants(experts: int, n: int, k: int, backward: bool) -> dict[str, int]:
    """The kernel is compiled once for each set of these, and each tile."""
    padded = max(2, triton.next_power_of_2(experts))
    return {"N": n, "K": k, "EXPERTS": experts, "PADDED_EXPERTS": padded, "BACKWARD": backward}
