"""`nextbell report DIR...`: one report from runs and sweeps."""

from pathlib import Path


def summarise(folders: list[Path], out: Path) -> list:
    from nextbell.experiment.records import find

    return find(folders)[1]
