"""A simulated GPU: the torch backend `sim`, whose kernels are the CPU's and whose memory is RAM.

As CUDA does, it refuses tensors of mixed devices, applies autocast, and runs out of memory. It
counts launches, host syncs, bytes moved and memory held. It records and replays CUDA graphs, and
runs Triton's kernels in Triton's interpreter. Importing it registers the backend for the rest of
the process, so only tests/gpu and benchmarks/launches.py do. Import it before transformers.
"""

import os
import re
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch
from torch._C import DispatchKey, DispatchKeySet
from torch.utils.backend_registration import (
    _DummyBackendModule,
    _setup_privateuseone_for_python_backend,
)

os.environ["TRITON_INTERPRET"] = "1"  # Triton reads it when it is imported.
import triton.language as tl
from triton.language.extra import libdevice
from triton.runtime import interpreter

NAME = "sim"
aten = torch.ops.aten
CPU_KEY, SET_STORAGE = DispatchKeySet(DispatchKey.CPU), aten.set_.source_Storage_storage_offset

# The host must wait for these, since their result or its shape depends on the values.
WAITING = {"_local_scalar_dense", "bincount", "equal", "masked_select", "nonzero", "_unique2"}
INDEXING = {"index", "index_put_", "_index_put_impl_"}
GATHERING = {"index", "index_select", "gather"}
ALLOCATING = {"empty", "empty_strided", "resize_"}
PRODUCTS = {"mm", "addmm", "addmm_", "bmm"}
ATTENTION = "_scaled_dot_product_flash_attention_for_cpu"
# CUDA has one kernel for many tensors in each of these. It takes at least 36 tensors at a launch.
FOREACH = ["add_.List", "copy_", "mul_.Tensor", "norm.Scalar", "sub_.List", "zero_"]
TENSORS_AT_A_LAUNCH = 36
NOISE = torch.rand(4099, generator=torch.Generator().manual_seed(0)) / 10


@dataclass
class Counts:
    launches: int = 0
    syncs: int = 0
    traffic: int = 0
    """The bytes read and written by all but the matrix products."""
    flops: int = 0
    attention_shapes: set = field(default_factory=set)


class Graph(list):
    """A replay repeats the kernels on the same memory, and runs none of the Python around them."""

    def replay(self):
        with torch.no_grad(), torch.autocast("cpu", enabled=False):
            for again in self:
                again()
        card.counts.launches += len(self)


class Card(_DummyBackendModule):
    """What torch.cuda is for a real one."""

    CUDAGraph = Graph

    def __init__(self):
        self.capacity, self.held, self.peak = 1 << 30, 0, 0
        self.counts = Counts()
        self.capturing, self.open_pool = None, False
        self.counts_only = False
        """If set, attention and Triton's kernels return noise, which is much quicker."""

    def get_device_name(self):
        return "a simulated GPU"

    def get_amp_supported_dtype(self):
        return [torch.float16, torch.bfloat16]

    def mem_get_info(self, _=None):
        return self.capacity - self.held, self.capacity

    def memory_allocated(self, _=None):
        return self.held

    memory_reserved = memory_allocated

    def max_memory_allocated(self):
        return self.peak

    def reset_peak_memory_stats(self):
        self.peak = self.held

    def get_rng_state(self, _=None):
        return torch.get_rng_state()

    def set_rng_state(self, state, _=None):
        torch.set_rng_state(state)

    def device(self, _):
        return nullcontext()

    stream = device

    def Stream(self):
        return SimpleNamespace(wait_stream=lambda _: None)

    current_stream = Stream

    def graph_pool_handle(self):
        return 0, 0

    def set_sync_debug_mode(self, _):
        pass

    def empty_cache(self):
        assert not self.open_pool, "The allocator still takes a capture to be under way."

    memory = property(lambda self: self)

    def _cuda_endAllocateToPool(self, *_):
        if not self.open_pool:
            raise RuntimeError("not currently recording to mempool_id")
        self.open_pool = False

    def synchronize(self):
        self.counts.syncs += 1

    @contextmanager
    def graph(self, graph, **_):
        self.capturing, syncs = graph, self.counts.syncs
        try:
            yield
        finally:
            self.capturing = None
        if self.counts.syncs > syncs:
            self.open_pool = True
            raise RuntimeError("operation not permitted when stream is capturing")

    @contextmanager
    def counting(self):
        self.counts = Counts()
        yield self.counts
        self.counts = Counts()


card = Card()
_setup_privateuseone_for_python_backend(NAME, card)
DEVICE = torch.device(NAME, 0)
# The autograd engine's thread for a device would ask it for streams.
torch.autograd.set_multithreading_enabled(False)


class Allocation:
    """Lives as long as the storage that points at its memory."""

    size = 0

    def __init__(self, memory):
        if card.held + memory.nbytes() > card.capacity:
            raise torch.OutOfMemoryError(f"{NAME} out of memory: {memory.nbytes()} bytes wanted")
        self.memory, self.size, self.card = memory, memory.nbytes(), card
        card.held += self.size
        card.peak = max(card.peak, card.held)

    def __del__(self):
        if self.size:
            self.card.held -= self.size


def _with_cpu_kernel(op, *args, **kwargs):
    """For what touches a tensor's shape and storage, but none of its values."""
    return op.redispatch(CPU_KEY, *args, **kwargs)


def _storage_at(memory):
    storage = torch._C._construct_storage_from_data_pointer(
        memory.data_ptr(), DEVICE, memory.nbytes()
    )
    storage.allocation = Allocation(memory)
    return storage


def _point(tensor, storage, like):
    place = like.storage_offset(), like.shape, like.stride()
    _with_cpu_kernel(SET_STORAGE, tensor, storage, *place)
    return tensor


def on_host(tensor):
    """The same memory, as a CPU tensor."""
    memory = tensor.untyped_storage().allocation.memory
    return _point(torch.empty(0, dtype=tensor.dtype), memory, tensor)


def on_card(values):
    empty = torch._C._acc.create_empty_tensor((0,), values.dtype)
    return _point(empty, _storage_at(values.untyped_storage()), values)


def _each(change, value):
    if isinstance(value, (list, tuple)):
        return type(value)([_each(change, part) for part in value])
    return change(value)


def _bytes(tensor):
    """A dimension that is only broadcast is read once."""
    count = tensor.element_size()
    for length, stride in zip(tensor.shape, tensor.stride(), strict=True):
        count *= length if stride else 1
    return count


def _count(name, read, written):
    if name in ALLOCATING:
        return
    tensors = len(read) if name.startswith(("_foreach", "_fused_adam")) else 1
    card.counts.launches += -(-tensors // TENSORS_AT_A_LAUNCH)
    if name == ATTENTION:
        card.counts.attention_shapes.add(tuple(tensor.shape for tensor in read))
    if name in PRODUCTS:
        card.counts.flops += 2 * written[0].numel() * read[-1].shape[-2]
    elif name in GATHERING:
        card.counts.traffic += 2 * _bytes(written[0])
    elif name in INDEXING or name == "index_copy_":  # Only the new values are moved.
        card.counts.traffic += 2 * _bytes(read[-1])
    else:
        read = read[1:] if name in ("copy_", "fill_", "zero_") else read
        card.counts.traffic += sum(map(_bytes, read + written))


def _check_devices(name, args, strays):
    """CUDA takes a CPU tensor as a scalar, as a copy's source or target, or as an index."""
    if name == "copy_":
        non_blocking = len(args) > 2 and args[2] and not args[0].is_cpu
        card.counts.syncs += bool(strays) and not (non_blocking and card.capturing is None)
    elif name in INDEXING and not args[0].is_cpu:
        indices = [index for index in args[1] if index is not None]
        card.counts.syncs += any(index.is_cpu or index.dtype == torch.bool for index in indices)
    elif any(stray.dim() for stray in strays):
        raise RuntimeError(
            f"Expected all tensors to be on the same device, but {name} found {NAME} and cpu."
        )
    card.counts.syncs += name in WAITING


def _fill_with_noise(tensor):
    """Rows repeat after a while, since drawing every value would take most of a count's time."""
    values = tensor.as_strided([tensor.numel()], [1])
    values.copy_(NOISE.to(tensor.dtype).repeat(len(values) // len(NOISE) + 1)[: len(values)])
    return tensor


def _noise(like):
    return _fill_with_noise(torch.empty_like(like))


def _run(name, op, args, kwargs):
    if card.counts_only and name == ATTENTION:
        return _noise(args[0]), _noise(args[0][..., 0].float())
    if card.counts_only and name == f"{ATTENTION}_backward":
        return tuple(map(_noise, args[1:4]))
    if name == "histc":  # Only CUDA's takes integers.
        return op(args[0].float(), *args[1:], **kwargs).to(args[0].dtype)
    if name == "remainder":  # Python gets its wrapped number back as a number.
        return torch.remainder(*args, **kwargs)
    return op(*args, **kwargs)


def _again(run, written):
    fresh = []
    _each(lambda value: torch.is_tensor(value) and fresh.append(value), run())
    for old, new in zip(written, fresh, strict=True):
        old.copy_(new)


def _kernel(op, *args, **kwargs):
    name = op.overloadpacket.__name__
    originals, read, strays, written = {}, [], [], []

    def lower(value):
        if isinstance(value, torch.device):
            return torch.device("cpu")
        if not isinstance(value, torch.Tensor):
            return value
        if value.is_cpu:
            strays.append(value)
        read.append(value if value.is_cpu else on_host(value))
        originals[id(read[-1])] = value
        return read[-1]

    def lift(value):
        if not isinstance(value, torch.Tensor):
            return value
        written.append(value)
        original = originals.get(id(value))
        if original is None:
            return on_card(value)
        if original.shape != value.shape:
            _point(original, _storage_at(value.untyped_storage()), value)
        return original

    lowered = _each(lower, args), {key: _each(lower, value) for key, value in kwargs.items()}
    _check_devices(name, args, strays)
    run = partial(_run, name, op, *lowered)
    result = _each(lift, run())
    _count(name, read, written)
    if card.counts_only and name in ALLOCATING and written[0].is_floating_point():
        _fill_with_noise(written[0])
    if card.capturing is not None and name not in ALLOCATING:
        card.capturing.append(partial(_again, run, written))
    return result


def _interpret(launch, args, kwargs, interpret=interpreter.GridExecutor.__call__):
    """The interpreter has no bfloat16, so such tensors are widened for it."""
    widened = []

    def widen(value):
        if torch.is_tensor(value) and value.dtype == torch.bfloat16:
            whole = value.new_empty(0).set_(value.untyped_storage())
            widened.append((whole, whole.float()))
            return widened[-1][1].as_strided(value.shape, value.stride(), value.storage_offset())
        return tl.float32 if value is tl.bfloat16 else value

    interpret(launch, *map(widen, args), **{key: widen(value) for key, value in kwargs.items()})
    for whole, wide in widened:
        whole.copy_(wide)


def _as_argument(value, convert=interpreter._implicit_cvt):
    """A compiled kernel gets a float as a tensor, and the interpreter would leave it a float."""
    if not isinstance(value, float):
        return convert(value)
    return tl.tensor(interpreter.TensorHandle(np.float32([value]), tl.float32), tl.float32)


def _triton_kernel(launch, *args, **kwargs):
    def lower(value):
        return on_host(value) if torch.is_tensor(value) and not value.is_cpu else value

    lowered = _each(lower, args), {key: lower(value) for key, value in kwargs.items()}
    run = partial(_interpret, launch, *lowered)
    card.counts.launches += 1
    if not card.counts_only:
        run()
    if card.capturing is not None:
        card.capturing.append(run)


def _attention(q, k, v, attn_mask=None, dropout_p=0.0, is_causal=False, *, scale=None, **_):
    """One fused kernel, as on a card. torch would give an unknown backend the unfused one."""
    if attn_mask is not None and attn_mask.dtype == torch.bool:
        attn_mask = q.new_zeros(attn_mask.shape).masked_fill_(~attn_mask, -torch.inf)
    fused = aten._scaled_dot_product_flash_attention_for_cpu
    return fused(q, k, v, dropout_p, is_causal, attn_mask=attn_mask, scale=scale)[0]


def _convolution_backward(grad, inputs, weight, *shape):
    return _kernel(aten.convolution_backward.default, grad, inputs, weight, None, *shape)


def _autocast(policy, op, *args, **kwargs):
    def eligible(value):
        return torch.is_tensor(value) and value.device == DEVICE and value.is_floating_point()

    narrow = policy == "LOWER_PRECISION_FP"
    if policy == "PROMOTE":
        narrow = all(value.dtype != torch.float32 for value in args if eligible(value))
    if policy == "FP32_SET_OPT_DTYPE" and any(
        isinstance(value, torch.dtype) for value in (*args, *kwargs.values())
    ):
        cast = args
    else:
        dtype = torch.get_autocast_dtype(NAME) if narrow else torch.float32
        cast = _each(lambda value: value.to(dtype) if eligible(value) else value, args)
    with torch._C._ExcludeDispatchKeyGuard(DispatchKeySet(DispatchKey.AutocastPrivateUse1)):
        return op(*cast, **kwargs)


def _op(name):
    packet, _, overload = name.partition(".")
    return getattr(getattr(aten, packet), overload or "default")


def _cuda_autocast_lists():
    """From the header in which torch lists them for its own CUDA backend."""
    header = (Path(torch.__file__).parent / "include/ATen/autocast_mode.h").read_text()
    macros = header.replace("\\\n", " ").splitlines()
    for policy in ("LOWER_PRECISION_FP", "FP32", "FP32_SET_OPT_DTYPE", "PROMOTE"):
        (macro,) = (line for line in macros if line.startswith(f"#define AT_FORALL_{policy}(_)"))
        for packet, overload in re.findall(r" _\((\w+)(?:, (\w+))?\)", macro):
            yield policy, f"{packet}.{overload}".rstrip(".")


def _register():
    kernels, fallbacks = torch.library.Library("aten", "IMPL"), torch.library.Library("_", "IMPL")
    with_cpu_kernels = torch._C._dispatch_get_registrations_for_dispatch_key("CPU")
    names = {name.removeprefix("aten::") for name in with_cpu_kernels if name.startswith("aten::")}
    for name in names | {"copy_", *(f"_foreach_{name}" for name in FOREACH)}:
        op = _op(name)
        shape_only = op.is_view or name.startswith(("set_.", "is_set_to"))
        kernels.impl(name, partial(_with_cpu_kernel if shape_only else _kernel, op), "PrivateUse1")
    kernels.impl(
        "convolution_overrideable", partial(_kernel, aten.convolution.default), "PrivateUse1"
    )
    kernels.impl("convolution_backward_overrideable", _convolution_backward, "PrivateUse1")
    for key in ("PrivateUse1", "AutogradPrivateUse1"):
        kernels.impl("scaled_dot_product_attention", _attention, key)
    fallbacks.fallback(torch.library.fallthrough_kernel, "AutocastPrivateUse1")
    for policy, name in _cuda_autocast_lists():
        kernels.impl(name, partial(_autocast, policy, _op(name)), "AutocastPrivateUse1")
    return kernels, fallbacks


def _cloned(storage, clone=torch.UntypedStorage.clone):
    """deepcopy asks for a bare storage, which takes an allocator that only C++ can register."""
    if storage.device == DEVICE:
        return _storage_at(storage.allocation.memory.clone())
    return clone(storage)


LIBRARIES = _register()
"""The kernels are registered for as long as these live."""
torch.UntypedStorage.clone = _cloned
interpreter.GridExecutor.__call__ = _triton_kernel
interpreter._implicit_cvt = _as_argument
libdevice.rsqrt = lambda values: tl.rsqrt(values)  # The interpreter has no libdevice.
