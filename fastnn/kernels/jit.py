"""The JIT and cache settings of every kernel."""

import gc
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numba import config, njit
from numba.core import event

CHECKED = bool(config.BOUNDSCHECK)
"""Whether vector loads and stores check their bounds. `NUMBA_BOUNDSCHECK=1` turns it on."""

# Contraction is the one fast-math flag: the others would change sums, or lose NaN and infinity.
_OPTIONS = {"fastmath": {"contract"}, "error_model": "numpy", "no_cfunc_wrapper": True}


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


def _checking_its_cache(dispatcher: Any) -> Any:
    """Two processes that save different signatures at once can leave one's code filed under the other's."""
    load = dispatcher._cache.load_overload

    def load_if_right(signature: Any, context: Any) -> Any:
        found = load(signature, context)
        return found if found and found.signature.args == getattr(signature, "args", signature) else None

    dispatcher._cache.load_overload = load_if_right
    return dispatcher


def kernel(function: Callable, **options: Any) -> Any:
    """Compile an entry point: on first use, cached on disk, and run without the GIL."""
    # Numba names cache files after the function, and would miss a change to a callee in another file.
    function.__qualname__ += f"_{_DIGEST}"
    try:
        return _checking_its_cache(njit(function, cache=True, nogil=True, **_OPTIONS | options))
    except RuntimeError:  # There is no writable cache folder.
        return njit(function, nogil=True, **_OPTIONS | options)


def kernel_without_allocation(function: Callable) -> Any:
    """An entry point that, like `inner`, counts no references."""
    return kernel(function, _nrt=False)


def exact_kernel(function: Callable) -> Any:
    """An entry point that rounds after every operation, as Python does."""
    return kernel(function, fastmath=False)


def inner(function: Callable) -> Any:
    """Compile a part of a kernel. It must neither allocate nor return an array.

    It counts no references: counts are atomic, and threads that share an array would fight over them.
    """
    return njit(function, _nrt=False, no_cpython_wrapper=True, forceinline=False, **_OPTIONS)  # Or it is inherited.


def inlined(function: Callable) -> Any:
    """Like `inner`, but always merged into its caller, so that vectors stay in registers."""
    return njit(function, _nrt=False, no_cpython_wrapper=True, forceinline=True, **_OPTIONS)


def pasted(function: Callable) -> Any:
    """Paste a function into its caller before either is compiled.

    Numba optimises a callee's code again at every level of calls above it, so this suits thin layers over large ones.
    """
    return njit(function, inline="always", **_OPTIONS)
