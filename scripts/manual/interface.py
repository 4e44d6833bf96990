"""The reference of the commands and of the Python API, from their parsers and docstrings."""

import argparse
from collections import defaultdict
from functools import partial

import docstrings

from nextbell.cli import arguments
from nextbell.cli.main import COMMANDS

# The pages of the Python reference, each with the packages whose public names it holds.
TOPICS = {
    "Running": ("api", "runs"),
    "Data": ("data",),
    "Targets": ("targets",),
    "Inputs": ("denoise", "decomposition", "features", "selection"),
    "Models": ("models", "numerics"),
    "Forecasters and tests": ("forecaster", "tuning", "experiment"),
    "Shared types": ("core",),
    "Portfolios": ("portfolio",),
}


def commands_page() -> str:
    """Each command with its `--help`."""
    parts = [
        "# Commands",
        "`python -m nextbell` is the same as `nextbell`. The exit status is 0 for success, 1 for "
        "a failed job or for look-ahead that the audit found, and 2 for a mistake in the input.",
    ]
    for name, purpose in COMMANDS.items():
        parser = argparse.ArgumentParser(prog=f"nextbell {name}")
        getattr(arguments, name)(parser)
        parser.formatter_class = partial(argparse.HelpFormatter, width=80)
        parser.epilog = None  # The list of options has a page of its own.
        sentence = f"{purpose[0].upper()}{purpose[1:]}."
        parts += [f"## {name}", sentence, f"```text\n{parser.format_help()}```"]
    return "\n\n".join(parts)


def python_pages() -> dict[str, str]:
    """A page for each topic, by its title, on which mkdocstrings shows each public name."""
    topic_of = {package: title for title, packages in TOPICS.items() for package in packages}
    names = defaultdict(list)
    for name, member in docstrings.package().members.items():
        if member.is_alias and member.target_path.startswith("nextbell."):
            names[topic_of[member.target_path.split(".")[1]]].append(name)
    return {
        title: "\n\n".join(
            [f"# {title}", *(_entry(name) for name in sorted(names[title], key=_order))]
        )
        for title in TOPICS
    }


def _entry(name: str) -> str:
    """A target's words and figures come from a class of their own, and are shown with it."""
    options = "\n    options: {inherited_members: true}" if name == "Target" else ""
    return f"::: nextbell.{name}{options}"


def _order(name: str) -> tuple[bool, str]:
    """Functions before classes."""
    return name[0].isupper(), name
