"""The keys of `hydra/sweeper=optuna`, and what to say of those of Hydra's own Optuna plug-in."""

from collections.abc import Sequence

from nextbell.core.errors import UserError
from nextbell.experiment.config.overrides import key_of

SEARCH_KEYS = ("n_trials", "n_jobs", "sampler", "validation", "prune", "seed")
SHARED_KEYS = ("_target_", "params", "max_batch_size")  # Those that a plain sweep has too.
SAMPLERS = "hydra.sweeper.sampler=random, bayesian (TPE), evolutionary (NSGA-II) or grid"
RESUMING = "To resume a search, repeat its command with the same hydra.sweep.dir."
SPACE = "Give the space on the command line, as in window=5,20, or under hydra.sweeper.params."
# By each key that the plug-in has and nextbell lacks, what takes its place.
PLUG_IN_KEYS = {
    "direction": "A search always minimises the target's validation loss. Leave it out.",
    "storage": RESUMING,
    "study_name": RESUMING,
    "max_failure_rate": "A search goes on as long as any trial completes. Leave it out.",
    "search_space": SPACE,
    "custom_search_space": SPACE,
}


def check_sweeper_overrides(overrides: Sequence[str]) -> None:
    """Refuse an override of a key or a group that the sweeper lacks, before Hydra adds it."""
    for line in overrides:
        key = key_of(line)
        if key.startswith(("hydra/sweeper/sampler", "hydra.sweeper.sampler.")):
            raise UserError(
                f"{key} belongs to Hydra's Optuna plug-in, which nextbell does not use. Write "
                f"{SAMPLERS}. Its seed is hydra.sweeper.seed."
            )
        if key.startswith("hydra.sweeper."):
            check_sweeper_key(key.split(".")[2])


def check_sweeper_key(key: str) -> None:
    """Refuse a key of `hydra.sweeper` that no search reads."""
    if key not in (*SEARCH_KEYS, *SHARED_KEYS):
        advice = PLUG_IN_KEYS.get(key, f"Use one of: {', '.join(SEARCH_KEYS)}.")
        raise UserError(f"hydra.sweeper.{key} is not a key of nextbell's search. {advice}")
