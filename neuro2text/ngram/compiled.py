"""How hot loops are compiled."""

from numba import njit

# These functions allocate nothing, so Numba's reference counting, which would cost more than they do, is off.
kernel = njit(cache=True, nogil=True, error_model="numpy", _nrt=False)
inlined = njit(cache=True, forceinline=True, error_model="numpy", _nrt=False, no_cpython_wrapper=True)
