"""Sending a run to Weights & Biases."""

import io
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nextbell.core.errors import UserError, choose
from nextbell.core.files import write_text
from nextbell.experiment.result import Result

RECEIPT = Path("wandb", "logged.txt")


@dataclass
class Wandb:
    """One W&B run a job. Offline it only writes into the job's folder, for `wandb sync` later."""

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
        import wandb

        quiet = wandb.Settings(
            silent=True, console="off", x_disable_stats=True, x_disable_meta=True
        )
        mark = "LOOK-AHEAD " * bool(result.lookahead)
        try:
            run = wandb.init(
                project=self.project,
                entity=self.entity,
                mode="online" if self.mode == "online" else "offline",
                dir=folder,
                name=mark + folder.name,
                group=group,
                tags=["look-ahead"] if result.lookahead else None,
                config=result.origin.config | {"options": result.origin.choices},
                reinit="create_new",
                settings=quiet,
            )
        except wandb.Error as error:
            raise UserError(f"The run is saved in {folder}, but W&B refused it: {error}") from error
        with run:
            curves = [one for one in result.stages if one.table.index.name == "epoch"]
            for one in curves:
                run.define_metric(f"{one.title}/*", step_metric="epoch")
            for epoch in range(1, max((len(one.table) for one in curves), default=0) + 1):
                point = {
                    f"{one.title}/{name}": value
                    for one in curves
                    if epoch in one.table.index
                    for name, value in one.table.loc[epoch].items()
                }
                run.log(point | {"epoch": epoch})
            run.log({f"figures/{name}": wandb.Image(_png(one)) for name, one in figures.items()})
            scores = result.scores
            run.summary.update(
                {**scores.model, "baselines": scores.baselines, "seconds": result.seconds}
                | {key: getattr(scores, key) for key in ("n_test", "p_value", "skill", "verdict")}
            )
        write_text(folder / RECEIPT, self._receipt(result))

    def _receipt(self, result: Result) -> str:
        return f"{result.origin.job} {self.mode} {self.entity} {self.project}\n"


def _png(figure: Any) -> Any:
    """W&B's own handling of a figure fails unless pyplot has been imported."""
    from PIL import Image

    buffer = io.BytesIO()
    figure.savefig(buffer, format="png")
    return Image.open(buffer)
