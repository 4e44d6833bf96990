"""Sending a run to Weights & Biases."""

import io
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nextbell.core.errors import UserError, choose
from nextbell.core.files import write_text
from nextbell.experiment.result import Result
from nextbell.tuning.trials import plain_values

RECEIPT = Path("wandb", "logged.txt")
LONGEST_KEY = 40  # Windows allows 260 characters for a path, and W&B's own folders take 90.
NOT_IN_FILE_NAMES = re.compile(r'[<>:"/\\|?*\x00-\x1f]')


@dataclass
class Wandb:
    """One W&B run a job. Offline it only writes into the job's folder, for `wandb sync` later.

    Attributes:
        project: W&B's project.
        entity: The user or team that owns it.
        mode: `offline`, or `online` to send the run.
    """

    project: str = "nextbell"
    entity: str | None = None
    mode: str = "offline"

    def __post_init__(self) -> None:
        choose({"offline": 0, "online": 0}, self.mode, "tracker.mode")
        # Read at import. Without it the service process may send error reports even offline.
        os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
        import wandb  # noqa: F401

    def has(self, result: Result, folder: Path) -> bool:
        """Whether this result is logged already, so that a resumed sweep logs each job once."""
        path = folder / RECEIPT
        return path.exists() and path.read_text(encoding="utf-8") == self._receipt(result)

    def log(
        self, result: Result, figures: Mapping[str, Any], folder: Path, group: str | None
    ) -> None:
        """Log the result that is saved in `folder`. `group` is the name of its sweep."""
        import wandb

        quiet = wandb.Settings(
            silent=True, console="off", x_disable_stats=True, x_disable_meta=True
        )
        mark = "LOOK-AHEAD " if result.lookahead else ""
        try:
            run = wandb.init(
                project=self.project,
                entity=self.entity,
                mode="online" if self.mode == "online" else "offline",
                dir=folder,
                name=mark + folder.name,
                group=group,
                tags=["look-ahead"] if result.lookahead else None,
                config=result.config | {"options": result.options, "tuned": result.tuned},
                reinit="create_new",
                settings=quiet,
            )
        except wandb.Error as error:
            raise UserError(f"The run is saved in {folder}, but W&B refused it: {error}") from error
        with run:
            _log_training_curves(run, result)
            _log_trials(run, result)
            images = [wandb.Image(_png(figure)) for figure in figures.values()]
            run.log(dict(zip(media_keys(figures), images, strict=True)))
            run.summary.update(_summary(result))
        write_text(folder / RECEIPT, self._receipt(result))

    def _receipt(self, result: Result) -> str:
        job = " ".join([result.origin.job, *(str(len(one.rows)) for one in result.searches)])
        return f"{job} {self.mode} {self.entity} {self.project}\n"


def _summary(result: Result) -> dict[str, Any]:
    scores = result.scores
    return {
        **scores.model,
        "baselines": scores.baselines,
        "seconds": result.seconds,
        "n_test": scores.n_test,
        "p_value": scores.p_value,
        "skill": scores.skill,
        "verdict": scores.verdict,
        "warnings": list(result.warnings),
    }


def _log_training_curves(run: Any, result: Result) -> None:
    """Each network's losses, as curves by epoch."""
    curves = [curve for curve in result.stages if curve.table.index.name == "epoch"]
    for curve in curves:
        run.define_metric(f"{curve.title}/*", step_metric="epoch")
    epochs = max((len(curve.table) for curve in curves), default=0)
    for epoch in range(1, epochs + 1):
        point = {}
        for curve in curves:
            if epoch in curve.table.index:
                for name, value in curve.table.loc[epoch].items():
                    point[f"{curve.title}/{name}"] = value
        run.log(point | {"epoch": epoch})


def _log_trials(run: Any, result: Result) -> None:
    """A search's trials, as a table and as a curve of the loss by trial."""
    import wandb

    table = result.trials
    if table is None:
        return
    run.define_metric("trials/*", step_metric="trial")
    for number, trial in enumerate(result.searches[-1].rows):
        point = {**plain_values(trial.values), "validation_loss": trial.validation_loss}
        run.log({f"trials/{key}": value for key, value in point.items()} | {"trial": number})
    # A column of a W&B table holds one type, and a key that a trial lacks is an empty cell.
    mixed = {name: str for name, column in table.items() if column.map(type).nunique() > 1}
    run.log({"trials": wandb.Table(dataframe=table.astype(mixed))})


def media_keys(titles: Iterable[str]) -> list[str]:
    """A distinct key for each figure. W&B names a file after it, so Windows must accept it."""
    keys: list[str] = []
    for title in titles:
        words = NOT_IN_FILE_NAMES.sub(" ", title).split()
        key = "figures/" + " ".join(words)[:LONGEST_KEY].strip(" .")
        if key in keys:
            key += f" {len(keys)}"
        keys.append(key)
    return keys


def _png(figure: Any) -> Any:
    """W&B's own handling of a figure fails unless pyplot has been imported."""
    from PIL import Image

    buffer = io.BytesIO()
    figure.savefig(buffer, format="png")
    return Image.open(buffer)
