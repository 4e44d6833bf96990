"""What the command line and a notebook both call. `nextbell` itself exports the public names.

This file is the lazy boundary of `cli`, `api` and `config`. A mistake in an override must be
refused at once, so the modules that compose and check import no numerical library. They name the
rest as attributes of this package, as in `api.job.Job`. `__init__.pyi` lists those modules, and
each is imported on its first use.

Public names:

- `evaluating.evaluate`: a whole run, from its objects to its result.
- `training.train`, `objects.run`: one run, from overrides or from objects.
- `runs.Run`, `runs.load`: its result, and a saved one.
- `sweeps.sweep`, `reproduction.reproduce`: many runs.
- `comparing.compare`, `auditing.audit`, `scoring.score`: judging them.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
