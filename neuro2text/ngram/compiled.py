"""How hot loops are compiled."""

from typing import Any

from numba import njit

# These functions allocate nothing, so Numba's reference counting, which would cost more than they do, is off.
_OPTIONS: dict[str, Any] = {"cache": True, "error_model": "numpy", "_nrt": False}
kernel: Any = njit(nogil=True, **_OPTIONS)
inlined: Any = njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)  # type: ignore[call-overload]
