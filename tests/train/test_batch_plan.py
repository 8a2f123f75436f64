import numpy as np

from shelftune.train.batch_plan import pack_sizes, padded_size


def test_four_sizes_hold_every_pack_with_little_padding():
    lengths = np.random.default_rng(0).normal(1700, 300, 100).astype(int).tolist()
    sizes = pack_sizes(lengths, 1024)
    padded = [padded_size(length, sizes) for length in lengths]
    assert set(padded) == set(sizes) and len(sizes) == 4
    assert all(size >= length for size, length in zip(padded, lengths, strict=True))
    assert sum(padded) < 1.12 * sum(lengths)


def test_the_largest_size_holds_the_longest_row_that_may_come():
    assert pack_sizes([100, 120], 1000) == [128, 1024]
    assert pack_sizes([], 1000) == [1024]
