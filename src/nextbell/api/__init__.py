"""What the command line and a notebook both call. `nextbell` itself exports the public names.

This file is the lazy boundary of `cli`, `api` and `config`. A mistake in an override must be
refused at once, so the modules that compose and check import no numerical library. They name the
rest as attributes of this package, as in `api.runs.Run`. `__init__.pyi` lists those modules, and
each is imported on its first use.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
