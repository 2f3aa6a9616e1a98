"""The JIT and cache settings of every kernel.

Two private names of Numba are used. `_cache` lets a load from disk be checked; without it kernels compile in each
process. The option `_nrt` turns off reference counts; without it they run somewhat slower.
"""

import gc
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

from numba import config, njit
from numba.core import event
from numba.core.cpu import CPUTargetOptions

if config.DISABLE_JIT:
    raise ImportError(
        "fastnn's kernels are built from vector instructions that exist only in compiled code, so they cannot run with "
        "NUMBA_DISABLE_JIT=1. Unset it; NUMBA_BOUNDSCHECK=1 helps to debug them."
    )

Compiled: TypeAlias = Any  # Numba has no types to check against.

CHECKED = bool(config.BOUNDSCHECK)
"""Whether vector loads and stores check their bounds. `NUMBA_BOUNDSCHECK=1` turns it on."""

# Contraction is the one fast-math flag: the others would change sums, or lose NaN and infinity.
_OPTIONS = {"fastmath": {"contract"}, "error_model": "numpy", "no_cfunc_wrapper": True}
NO_REFERENCE_COUNTS = {"_nrt": False} if hasattr(CPUTargetOptions, "_nrt") else {}
_INNER_OPTIONS = _OPTIONS | NO_REFERENCE_COUNTS | {"no_cpython_wrapper": True}


def _source_digest() -> str:
    digest = hashlib.sha256(bytes(CHECKED))
    for source in sorted(Path(__file__).parent.rglob("*.py")):
        digest.update(source.read_bytes())
    return digest.hexdigest()[:12]


_DIGEST = _source_digest()


class _CollectorPause(event.Listener):
    """Holds off the garbage collector while our functions compile, where it takes an eighth of the time in vain.

    Numba's compiler lock keeps the calls in order.
    """

    def __init__(self) -> None:
        self.resumes: list[bool] = []

    def on_start(self, compilation: event.Event) -> None:
        is_ours = (compilation.data["dispatcher"].py_func.__module__ or "").startswith(__package__)
        self.resumes.append(is_ours and gc.isenabled())
        if self.resumes[-1]:
            gc.disable()

    def on_end(self, compilation: event.Event) -> None:
        if self.resumes and self.resumes.pop():
            gc.enable()


event.register("numba:compile", _CollectorPause())


def _checking_its_cache(dispatcher: Compiled) -> Compiled:
    """Two processes that save different signatures at once can leave one's code filed under the other's.

    The check hooks into a private part of Numba. Where that is missing, this gives None.
    """
    load = getattr(getattr(dispatcher, "_cache", None), "load_overload", None)
    if load is None:
        return None

    def load_if_right(signature: Compiled, context: Compiled) -> Compiled:
        found = load(signature, context)
        return found if found and found.signature.args == getattr(signature, "args", signature) else None

    dispatcher._cache.load_overload = load_if_right
    return dispatcher


def cached(jit: Callable, function: Callable, **options: object) -> Compiled:
    """Apply one of Numba's decorators, with a cache on disk wherever a safe one can be had."""
    # Numba names cache files after the function, and would miss a change to a callee in another file.
    function.__qualname__ += f"_{_DIGEST}"
    try:
        dispatcher = _checking_its_cache(jit(function, cache=True, **options))
    except RuntimeError:  # There is no writable cache folder.
        dispatcher = None
    return jit(function, **options) if dispatcher is None else dispatcher


def kernel(function: Callable, **options: object) -> Compiled:
    """Compile an entry point: on first use, cached on disk, and run without the GIL."""
    return cached(njit, function, nogil=True, **_OPTIONS | options)


def kernel_without_allocation(function: Callable) -> Compiled:
    """An entry point that, like `inner`, counts no references."""
    return kernel(function, **NO_REFERENCE_COUNTS)


def exact_kernel(function: Callable) -> Compiled:
    """An entry point that rounds after every operation, as Python does."""
    return kernel(function, fastmath=False)


def inner(function: Callable) -> Compiled:
    """Compile a part of a kernel. It must neither allocate nor return an array.

    It counts no references: counts are atomic, and threads that share an array would fight over them.
    """
    return njit(function, forceinline=False, **_INNER_OPTIONS)  # Or it is inherited.


def inlined(function: Callable) -> Compiled:
    """Like `inner`, but LLVM merges it into its caller once compiled, so that vectors stay in registers."""
    return njit(function, forceinline=True, **_INNER_OPTIONS)


def always_inlined(function: Callable) -> Compiled:
    """Paste a function into its caller before either is compiled.

    Numba optimises a callee's code again at every level of calls above it, so this suits thin layers over large ones.
    """
    return njit(function, inline="always", **_OPTIONS)
