"""From Hydra's configuration to the objects of a run.

Public names:

- `compose.Composer`, `compose.settle`: a run's configuration, from overrides.
- `compose.conf_dir`, `compose.options`: where the options are, and their names.
- `precedence.LayeredLoader`, `settings.Settings`: which value wins, and what the user has set.
- `overrides.typed`, `overrides.job_folder`: overrides as people type them, and a job's name.
- `checks.check_config`: what can be refused before anything heavy is imported.
- `variants.settled`: what a search needs to know of it.
- `datasets.load_universe`: its prices.
- `hydra_internals.Loader`: the one adapter for the private parts of Hydra.
- `instantiate.build`, `build.build_setup`: the object of one node, and all those of a run.
"""
