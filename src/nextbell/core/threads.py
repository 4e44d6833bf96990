"""How many threads this process may use."""

import os
import sys
from contextlib import AbstractContextManager
from functools import lru_cache

from joblib import cpu_count
from threadpoolctl import ThreadpoolController


def allotted() -> int:
    """The cores of this process: a pool gives each worker its share in OMP_NUM_THREADS."""
    share = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, int(share)) if share.isdigit() else int(cpu_count())


def one_blas_thread() -> AbstractContextManager[object]:
    """Sums that are split over threads round differently, so results are worked out within this."""
    limiter: AbstractContextManager[object] = _blas_libraries(len(sys.modules)).limit(limits=1)
    return limiter


@lru_cache(maxsize=1)
def _blas_libraries(modules_imported: int) -> ThreadpoolController:
    """Finding them takes longer than a small fit, and only an import brings a new one."""
    return ThreadpoolController().select(user_api="blas")
