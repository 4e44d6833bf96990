"""Stock forecasting experiments without look-ahead.

`train` runs one configuration, and `sweep` many. `load` opens a saved run, `compare` ranks runs,
and `audit` tests a configuration for look-ahead. The classes are for stages of your own.

`__init__.pyi` lists the public names. Each is imported on its first use, so that the command line
starts at once.

Example:
    >>> result = nextbell.train("model=lstm", prices=frame)
    >>> result.predict(newer_frame)
"""

import os
import sys

# A notebook, `python -c` and `python -m` import from the current folder. If that is a run's or a
# sweep's, someone else may have put a module there, so it goes before anything else is imported.
if any(map(os.path.exists, ("run.json", "bundle.json", "leaderboard.csv"))):
    _here = {""} if sys.argv[0] != "-m" else {"", os.getcwd()}  # noqa: PTH109
    sys.path[:] = [entry for entry in sys.path if entry not in _here]

import lazy_loader

__version__ = "0.4.0.dev0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
