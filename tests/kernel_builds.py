"""Compiles our Triton kernels at gpt-oss-20b's size, with no card, and prints JSON on each."""

import json

import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from shelftune.compute.gate_kernel import BLOCK, clamped_swiglu
from shelftune.compute.mxfp4_kernel import TILES, constants, grouped_product

PRODUCT = {"inputs": "*bf16", "blocks": "*u8", "scales": "*u8", "bias": "*bf16", "edges": "*i32"}
PRODUCT |= {"outputs": "*bf16", "load": "i32"}
GATE = dict.fromkeys(("both", "grads", "outputs"), "*bf16")
GATE |= {"count": "i32", "alpha": "fp32", "limit": "fp32"}
WRITING, FORWARD, BACKWARD = (TILES[0], False), (TILES[6], False), (TILES[3], True)
CARDS = {
    "RTX 5060 Ti": (GPUTarget("cuda", 120, 32), [WRITING, FORWARD, BACKWARD]),
    "RTX 3060": (GPUTarget("cuda", 86, 32), [BACKWARD]),
    "RX 7900 XTX": (GPUTarget("hip", "gfx1100", 32), [FORWARD]),
}


def compiled(kernel, arguments, fixed, target, **options):
    # At a launch, Triton sees that torch's tensors are aligned, and compiles for that.
    pointers = [place for place, kind in enumerate(arguments.values()) if kind[0] == "*"]
    aligned = {(place,): [["tt.divisibility", 16]] for place in pointers}
    signature = arguments | dict.fromkeys(fixed, "constexpr")
    return triton.compile(ASTSource(kernel, signature, fixed, aligned), target, options)


def build(card, target, tile, backward):
    compiled(clamped_swiglu, GATE, {"BACKWARD": backward, "BLOCK": BLOCK}, target)
    fixed = constants(32, 5760, 2880, backward) | tile.kwargs
    options = {"num_warps": tile.num_warps, "num_stages": tile.num_stages}
    kernel = compiled(grouped_product, PRODUCT, fixed, target, **options)
    code = kernel.asm["ptx" if target.backend == "cuda" else "amdgcn"]
    instructions = code.count("mma.sync") + code.count("v_wmma")
    return {
        "card": card,
        "matrix instructions": instructions,
        "shared memory": kernel.metadata.shared,
    }


if __name__ == "__main__":
    print(
        json.dumps([build(c, target, *use) for c, (target, uses) in CARDS.items() for use in uses])
    )
