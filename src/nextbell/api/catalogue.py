"""What there is to choose from, for `--help`."""

from nextbell.config.compose import conf_dir, options
from nextbell.papers.paper import paper_names

__all__ = ["groups", "paper_names"]


def groups() -> str:
    """Each group with its options, a line a group."""
    folders = [path.name for path in conf_dir().iterdir() if path.is_dir()]
    names = sorted(set(folders) - {"hydra", "parts"})
    return "groups:\n" + "\n".join(f"  {name}: {', '.join(options(name))}" for name in names)
