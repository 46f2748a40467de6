"""How every CPU kernel is compiled."""

import numba

# No GIL, so that the two stages run side by side; cached, so that only the first start compiles.
kernel = numba.njit(
    nogil=True, cache=True, error_model="numpy", fastmath={"contract", "reassoc", "nsz", "arcp"}
)
