"""The reference of options and keys, from conf/ and from the docstrings of the classes it names.

`python scripts/manual/options.py` rewrites docs/options.md, the list that is kept in the
repository. The pages with every key exist only in the site.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import takewhile
from pathlib import Path
from typing import Any

import docstrings
from hydra.types import RunMode
from omegaconf import OmegaConf

from nextbell.experiment.config.compose import Composer, conf_dir, options

INDEX = docstrings.ROOT / "docs" / "options.md"
GROUPS = {
    "dataset": "The prices.",
    "target": "What is forecast.",
    "denoiser": "A filter of the close, whose output joins the model's inputs.",
    "decomposition": "How `features=components` and `model=per_component` split the close.",
    "features": "The model's inputs. Several can be combined, as in `'features=[ta40,world]'`.",
    "cross_section": "For many stocks, how each input is compared with the day's other stocks.",
    "scaler": "How the inputs are brought to one scale.",
    "feature_selector": "How the inputs are reduced to fewer.",
    "row_filter": "Which training rows are left out. Test rows never are.",
    "model": "What learns from the inputs.",
    "tuner": "How the best values of keys are searched for.",
    "split": "Which dates are tested, and how often the model is fitted again.",
    "portfolio": "The policy that leads the backtest, and that `predict --holdings` follows.",
    "tracker": "Where results are sent, beside the run's folder.",
    "budget": "The sizes of networks, forests and searches.",
    "experiment": "A whole method under one name. Any group can be overridden on top of it.",
    "arm": "One row of a study: a few changes on top of the experiment.",
    "hydra/launcher": "Where the jobs of a sweep run. Without one, they run one after another.",
    "hydra/sweeper": "How a sweep chooses its jobs. Without one, it is a grid.",
}
# Their files say it all.
WITHOUT_STAGES = ("budget", "experiment", "arm", "hydra/launcher", "hydra/sweeper")
PLACES = {"network": 0, "estimator": 0, "trainer": 2, "space": 3}  # What is particular comes first.
YAML_WORDS = {"None": "null", "True": "true", "False": "false"}
HEADER = ["| key and default | meaning |", "|---|---|"]
LEGEND = (
    "A key with a leading `+` is not in the option's file, so an override needs the `+` too. "
    "`???` must be given, and `${key}` stands for the value of that other key."
)


def index() -> str:
    """The text of docs/options.md: every option of every group, and what most of them are."""
    lines = [
        "<!-- Written from conf/ by scripts/manual/options.py. -->",
        "# All options",
        "",
        "A run takes one option from each group, as in `nextbell train dataset=ftse model=gru`.",
        "Follow an option's link for its keys. [Configuration](config.md) explains overrides.",
    ]
    for group, purpose in GROUPS.items():
        lines += ["", f"## {group}", "", purpose, "", *_listed(group)]
    return "\n".join(lines) + "\n"


def page_of(group: str) -> str:
    """The path of a group's page in the site."""
    return f"reference/{group.replace('/', '_')}.md"


def group_page(group: str) -> str:
    """A section for each option of `group`."""
    legend = [] if group in WITHOUT_STAGES else [LEGEND]
    sections = [section(group, option) for option in options(group)]
    return "\n\n".join([f"# {group}", GROUPS[group], *legend, *sections])


def defaults_page() -> str:
    """The stages that belong to no group, and the file from which every run starts."""
    config = _composed("config")
    parts = ["# backtest, calibration and the defaults", LEGEND]
    for key in ("backtest", "calibration"):
        parts += [f"## {key}", _about(config[key]), _table(key_rows(config[key], key))]
    settings = "[Configuration](../config.md#top-level-keys) explains the top-level keys."
    return "\n\n".join([*parts, "## Defaults", settings, _yaml(conf_dir() / "config.yaml")])


def section(group: str, option: str) -> str:
    """What an option is, its keys with their defaults and meanings, and its file."""
    file = _file(group, option)
    parts = [f"## {option}", f"`{group}={option}`{_default_mark(group, option)}: {summary(file)}"]
    if group in WITHOUT_STAGES:
        return "\n\n".join([*parts, _yaml(file)])
    node = _composed(f"{group}/{option}")[group]
    stages = {f"{group}.{name}": node[name] for name in node} if group == "features" else None
    for key, stage in (stages or {group: node}).items():
        if _is_stage(stage):
            parts += [_about(stage), _table(key_rows(stage, key))]
    source = (
        f'<details markdown="1"><summary>{option}.yaml</summary>\n\n{_yaml(file)}\n\n</details>'
    )
    return "\n\n".join([*parts, source])


def summary(file: Path) -> str:
    """The comment with which an option's file begins."""
    comment = takewhile(lambda line: line.startswith("#"), file.read_text("utf-8").splitlines())
    return " ".join(line.lstrip("# ") for line in comment if "@package" not in line)


def key_rows(node: Mapping[str, Any], path: str) -> Iterator[tuple[str, str, str]]:
    """The key, the default and the meaning of each parameter of a stage, and of those within it."""
    stage = docstrings.own_class(node["_target_"])
    meanings = docstrings.meanings(stage) if stage else {}
    library = node["_target_"].partition(".")[0]
    for name, value in sorted(node.items(), key=lambda item: PLACES.get(item[0], 1)):
        key, meaning = f"{path}.{name}", meanings.get(name, "")
        if name.startswith("_") or name == "about":
            continue
        if name == "space" and value:
            searched = ", ".join(f"`{parameter}`" for parameter in value)
            yield key, "", f"What a tuner searches: {searched}."
        elif _is_stage(value):
            yield from key_rows(value, key)
        elif isinstance(value, dict) and value and all(map(_is_stage, value.values())):
            yield key, ", ".join(f"`{entry}`" for entry in value), meaning
        else:
            yield key, f"`{_shown(value)}`", meaning if stage else f"Passed to `{library}`."
    for name, default in (docstrings.defaults(stage) if stage else {}).items():
        if name not in node:
            spelt = YAML_WORDS.get(default, default.strip("'"))
            yield f"+{path}.{name}", f"`{spelt}`", meanings.get(name, "")


def _listed(group: str) -> Iterator[str]:
    """A line for each option. Those that only a paper's own runs need are named together."""
    of_papers = [option for option in options(group) if _serves_a_paper(group, option)]
    for option in options(group):
        if option not in of_papers:
            yield f"- {_link(group, option)}: {summary(_file(group, option))}"
    if of_papers:
        links = ", ".join(_link(group, option) for option in of_papers)
        yield f"- For [the papers](papers/README.md): {links}."


def _serves_a_paper(group: str, option: str) -> bool:
    return option.endswith("_published") or (group == "arm" and option != "full")


def _link(group: str, option: str) -> str:
    return f"[`{option}`](../conf/{group}/{option}.yaml){_default_mark(group, option)}"


def _file(group: str, option: str) -> Path:
    return conf_dir() / group / f"{option}.yaml"


def _composed(name: str) -> dict[str, Any]:
    """A file of conf/ with those that it includes, under its group's key. References stay."""
    own: Any = OmegaConf.to_container(OmegaConf.load(conf_dir() / f"{name}.yaml"))
    group = name.partition("/")[0]
    if "defaults" not in own:
        return {group: own}
    if group in own:  # It chooses other groups' options too.
        return own
    if f"/parts/{name.partition('/')[2]}" in own["defaults"]:  # A paper's whole method.
        return _composed(own["defaults"][0].removeprefix("/").partition("@")[0])
    composed: Any = Composer().loader.load_configuration(name, [], RunMode.RUN)
    return OmegaConf.to_container(composed)


def _default_mark(group: str, option: str) -> str:
    chosen = f"- {group}: {option}\n" in (conf_dir() / "config.yaml").read_text("utf-8")
    return " (default)" if chosen else ""


def _is_stage(value: Any) -> bool:
    return isinstance(value, dict) and "_target_" in value


def _about(node: Mapping[str, Any]) -> str:
    """The description of the class that is particular to an option: for a network, the module."""
    if "estimator" in node:
        return ""
    stage = docstrings.own_class(node.get("network", node)["_target_"])
    return docstrings.description(stage) if stage else ""


def _shown(value: Any) -> str:
    """A value as an override would give it, at the full budget."""
    if isinstance(value, list):
        return f"[{','.join(map(_shown, value))}]"
    if value is None or isinstance(value, bool):
        return YAML_WORDS[str(value)]
    return re.sub(r"^\$\{oc\.select:(?:budget|\.+about)\.\w+,(.*)\}$", r"\1", str(value))


def _row(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def _table(rows: Iterable[tuple[str, str, str]]) -> str:
    lines = [
        _row(f"`{key}` = {default}" if default else f"`{key}`", meaning)
        for key, default, meaning in rows
    ]
    return "\n".join([*HEADER, *lines]) if lines else ""


def _yaml(file: Path) -> str:
    return f"```yaml\n{file.read_text('utf-8')}```"


if __name__ == "__main__":
    INDEX.write_text(index(), "utf-8")
