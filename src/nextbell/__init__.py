"""Stock forecasting experiments without look-ahead.

`train` runs one configuration, and `sweep` many. `load` opens a saved run, `compare` ranks runs,
and `audit` tests a configuration for look-ahead. The classes are for stages of your own.

`__init__.pyi` lists the public names. Each is imported on its first use, so that the command line
starts at once.

Example:
    >>> chain = "denoiser=none", "features=returns", "feature_selector=none", "model=logistic"
    >>> result = nextbell.train(*chain, prices=prices)
    >>> len(result.predictions)
    99
"""

from nextbell.core.import_path import remove_working_folders

# Someone else may have put a module in the current folder, so this comes before any other import.
_working_folders = remove_working_folders()

from nextbell.core.own_code import guard_working_folders  # noqa: E402

guard_working_folders(_working_folders)

import lazy_loader  # noqa: E402

__version__ = "0.4.0.dev0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
