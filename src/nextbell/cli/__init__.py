"""The `nextbell` command. It parses arguments, calls the API, and prints.

A command is a function in `arguments`, which adds its arguments, and a module whose `run` gives the
exit status. `train` names the slow modules as attributes of this package, as `api` explains.

Public names:

- `main.main`, `main.console`: the entry points.
- `train`, `predict`, `report`, `reproduce`, `audit`, `score`, `factors`, `inspect`, `cache`: a
  module a command.
- `terminal.show_table`, `terminal.show_result`: results on stdout.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
