"""Compiles the MXFP4 kernel at gpt-oss-20b's size, which takes no card, and prints JSON on each."""

import json

import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from shelftune.compute.mxfp4_kernel import constants, grouped_product

POINTERS = {"inputs": "*bf16", "blocks": "*u8", "scales": "*u8", "bias": "*bf16", "edges": "*i32"}
POINTERS |= {"outputs": "*bf16"}
WRITING, FORWARD, BACKWARD = (64, False), (8192, False), (8192, True)
CARDS = {
    "RTX 5060 Ti": (GPUTarget("cuda", 120, 32), [WRITING, FORWARD, BACKWARD]),
    "RTX 3060": (GPUTarget("cuda", 86, 32), [BACKWARD]),
    "RX 7900 XTX": (GPUTarget("hip", "gfx1100", 32), [FORWARD]),
}


def build(card, target, rows, backward):
    fixed = constants(32, 5760, 2880, rows, backward)
    # At a launch, Triton sees that torch's tensors are aligned, and compiles for that.
    aligned = {(place,): [["tt.divisibility", 16]] for place in range(len(POINTERS))}
    signature = POINTERS | dict.fromkeys(fixed, "constexpr")
    kernel = triton.compile(ASTSource(grouped_product, signature, fixed, aligned), target)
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
