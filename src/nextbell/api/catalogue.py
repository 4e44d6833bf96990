"""What there is to choose from, for `--help`."""

from pathlib import Path

from nextbell.experiment.config.compose import conf_dir, options
from nextbell.runs.papers.paper import paper_names

__all__ = ["groups", "paper_names"]


def groups(config_dir: Path | None = None) -> str:
    """Each group with its options, a line a group. Those in `config_dir` come last."""
    folders = [path.name for path in conf_dir().iterdir() if path.is_dir()]
    names = [*sorted(set(folders) - {"hydra", "parts"}), "hydra/launcher", "hydra/sweeper"]
    lines = ["groups:"]
    for name in names:
        own = sorted(path.stem for path in config_dir.glob(f"{name}/*.yaml")) if config_dir else []
        lines.append(f"  {name}: {', '.join([*options(name), *own])}")
    return "\n".join(lines)
