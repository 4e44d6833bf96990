"""The `nextbell` command. It parses arguments, calls the API, and prints.

A command is a function in `arguments`, which adds its arguments, and a module whose `run` gives the
exit status. `train` names the slow modules as attributes of this package, as `api` explains.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
