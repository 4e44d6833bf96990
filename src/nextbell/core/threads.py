"""How many threads this process may use."""

import os

from joblib import cpu_count


def allotted() -> int:
    """The cores of this process: a pool gives each worker its share in OMP_NUM_THREADS."""
    share = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, int(share)) if share.isdigit() else int(cpu_count())
