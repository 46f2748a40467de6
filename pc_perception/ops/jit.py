"""How every CPU kernel is compiled."""

import os
from collections.abc import Callable
from typing import Any

import numba
from numba.core.codegen import get_host_cpu_features
from numba.extending import register_jitable

Compiler = Callable[[Callable[..., Any]], Callable[..., Any]]

HAS_AVX512 = "+avx512f" in os.environ.get("NUMBA_CPU_FEATURES", get_host_cpu_features())
OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "fastmath": {"contract", "reassoc", "nsz", "arcp"},
}
LEAN: dict[str, Any] = OPTIONS | {"_nrt": False}

# No GIL, so that threads run side by side; cached, so that only the first start compiles.
kernel: Compiler = numba.njit(nogil=True, cache=True, **OPTIONS)
# One that makes no arrays need not count references to them, which would cost more than its work.
lean_kernel: Compiler = numba.njit(nogil=True, cache=True, **LEAN)
# Part of whichever kernel calls it, and a plain function when Python does.
inlined: Compiler = register_jitable(forceinline=True, **LEAN)
