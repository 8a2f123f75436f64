"""The MXFP4 product and the delta rule, against transformers' own code, and their fallbacks."""

from functools import wraps

import pytest
import torch
from transformers.integrations.mxfp4 import convert_moe_packed_tensors

from shelftune.compute import mxfp4_products
from shelftune.compute.delta_net import RULES, plain_rule
from shelftune.compute.model import load_model
from shelftune.compute.mxfp4_kernel import TILES, tuned_product
from shelftune.compute.mxfp4_products import FusedProduct


@pytest.mark.parametrize("counts", [(1, 0, 17, 0, 2), (0, 70, 64)], ids=["writing", "training"])
@pytest.mark.parametrize("tile", [1, 5], ids=["16 by 64", "128 by 128"])
def test_the_product_and_its_gradient(gpu, counts, tile, monkeypatch):
    """No side is a whole number of tiles, and some experts have no rows."""
    monkeypatch.setattr(tuned_product, "configs", [TILES[tile]])
    torch.manual_seed(0)
    experts, n, k = len(counts), 136, 160
    blocks = torch.randint(256, (experts, n, k // 32, 16), dtype=torch.uint8)
    scales = torch.randint(118, 128, blocks.shape[:-1], dtype=torch.uint8)
    rows, bias, grad = (
        torch.randn(shape).half() for shape in [(sum(counts), k), (experts, n), (sum(counts), n)]
    )
    matrices = convert_moe_packed_tensors(blocks, scales).float().cpu()
    plain = rows.float().requires_grad_()
    parts = zip(plain.split(counts), matrices, bias, strict=True)
    expected = torch.cat([part @ matrix + own for part, matrix, own in parts])
    expected.backward(grad.float())

    edges = torch.tensor([0, *counts]).cumsum(0).int()
    inputs = gpu.put(rows).requires_grad_()
    found = FusedProduct.apply(inputs, *map(gpu.put, (blocks, scales, bias, edges)))
    found.backward(gpu.put(grad))
    torch.testing.assert_close(found.float().cpu(), expected, rtol=2e-3, atol=2e-3)
    torch.testing.assert_close(inputs.grad.float().cpu(), plain.grad, rtol=2e-3, atol=2e-3)


@pytest.mark.parametrize(("rows", "heights"), [(3, {16}), (300, {64, 128})])
def test_the_fastest_of_the_suited_tiles_is_kept(gpu, simulated, monkeypatch, rows, heights):
    """The clock is a stand-in, by which the last candidate is the fastest."""
    timed = []

    def bench(*_, config, **__):
        timed.append(config)
        return [-len(timed)]

    monkeypatch.setattr(simulated, "counts_only", True)
    for name, value in {"configs": TILES, "cache": {}, "_bench": bench}.items():
        monkeypatch.setattr(tuned_product, name, value)
    packed = torch.zeros(1, 32, 1, 16).byte(), torch.zeros(1, 32, 1).byte(), torch.zeros(1, 32)
    for count in (rows, rows + 1):
        tensors = torch.zeros(count, 32), *packed, torch.tensor([0, count]).int()
        mxfp4_products.launch(*map(gpu.put, tensors), False)
    assert {tile.kwargs["ROWS"] for tile in timed} == heights and len(timed) == len(set(timed))
    assert tuned_product.best_config is timed[-1]


def test_it_passes_the_comparison_at_start_up(gpu, base_of, capsys):
    model = load_model(base_of("gpt-oss"), gpu)
    assert all(layer.mlp.experts.fused for layer in model.model.layers), capsys.readouterr().err


def _no_compiler(*_):
    raise RuntimeError("Failed to find C compiler.")


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        (lambda launch, *a: launch(*a) * (1.1 if a[-1] else 1), "differs from plain torch"),
        (lambda launch, *a: launch(*a) * torch.nan, "differs from plain torch"),
        (_no_compiler, "does not run here (RuntimeError: Failed to find C compiler.)"),
    ],
    ids=["wrong backward", "not a number", "no compiler"],
)
def test_a_faulty_kernel_gives_way_with_a_warning(gpu, base_of, monkeypatch, capsys, fault, said):
    monkeypatch.setattr("shelftune.compute.gpt_oss.COMPARED_TOKENS", (1,))
    launch, ids = mxfp4_products.launch, gpu.put(torch.arange(6)[None])
    monkeypatch.setattr(mxfp4_products, "launch", lambda *arguments: fault(launch, *arguments))
    model = load_model(base_of("gpt-oss"), gpu)
    assert f"Warning: the fused MXFP4 kernel {said}" in capsys.readouterr().err
    monkeypatch.setattr(mxfp4_products, "launch", _no_compiler)
    assert model(ids).logits.isfinite().all()


@pytest.mark.parametrize(("rule", "factor"), [(RULES[0], 1.0), (RULES[0], 1.2), (RULES[1], 1.2)])
def test_a_wrong_delta_rule_gives_way_to_transformers_own(
    gpu, base_of, monkeypatch, capsys, rule, factor
):
    from transformers.models.qwen3_5 import modeling_qwen3_5 as code

    fast, plain = getattr(code, rule), plain_rule(getattr(code, rule))
    assert plain.__code__.co_name == rule

    @wraps(plain)
    def scaled(*arguments, **options):
        read, state = fast(*arguments, **options)
        return factor * read, state

    for name in RULES:
        monkeypatch.setattr(code, name, scaled if name == rule else getattr(code, name))
    load_model(base_of("qwen3.5"), gpu)
    assert ("Warning: flash-linear-attention" in capsys.readouterr().err) == (factor != 1)
    assert getattr(code, rule) is (scaled if factor == 1 else plain)
