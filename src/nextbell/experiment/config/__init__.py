"""From Hydra's configuration to the objects of a run."""
