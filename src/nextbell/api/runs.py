"""A run's result in Python: its tables and figures, its live forecasts, and its folder."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from omegaconf import DictConfig

from nextbell import api
from nextbell.api.display import run_html
from nextbell.api.frames import as_frame
from nextbell.api.job import Folder
from nextbell.api.repeating import SOURCE
from nextbell.core.cache import Cache
from nextbell.core.errors import UserError
from nextbell.core.files import atomic
from nextbell.core.findings import Code, with_code
from nextbell.core.fingerprint import fingerprint
from nextbell.core.progress import notice
from nextbell.data.readers.holdings.book import Holdings
from nextbell.experiment.config.build import origin_of
from nextbell.experiment.config.compose import Config
from nextbell.experiment.idle import with_idle_settings
from nextbell.experiment.result import Origin, Result
from nextbell.experiment.run import code_digest, data_digest, evaluate, source_digests
from nextbell.experiment.setup import Setup
from nextbell.runs.live.forecast import Forecast
from nextbell.runs.live.forecast_log import NAME as LOG
from nextbell.runs.live.predict import forecast, predict
from nextbell.runs.live.track_record import NAME as TRACK_RECORD
from nextbell.runs.live.track_record import track_record
from nextbell.runs.store import bundle as bundles
from nextbell.runs.store import records
from nextbell.runs.store.folder import METRICS, PAGE, reading, replacing, require_free
from nextbell.tuning.trials import TITLE, Trials

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False, eq=False)
class Run(Result):
    """The result of `train`, `run`, `score` or `load`. In a notebook it shows its verdict.

    It has all that a `Result` has, such as the DataFrames `predictions`, `pending` and `backtest`.

    Attributes:
        folder: The folder that it was loaded from, or that `train` saved it in.
        bundle: The forecaster fitted on all the data, for `predict`. A loaded run has it on disk.
        trust: Modules, URLs and encoders that the bundle on disk may name.
        extra_files: Files that are saved with it, by their paths in its folder.
        with_page: Whether `save` writes report.html.

    Example:
        >>> inputs = "denoiser=none", "features=returns", "feature_selector=none", "window=1"
        >>> result = nextbell.train("model=logistic", *inputs, prices=prices[:-5])
        >>> bool(result.metrics.loc["model", "accuracy"] > 0.5)
        True
        >>> len(result.predict(prices))
        1
    """

    folder: Path | None = None
    bundle: bundles.Bundle | None = None
    trust: Sequence[str] = ()
    extra_files: Mapping[str, bytes] = field(default_factory=dict)
    with_page: bool = True

    @classmethod
    def of(cls, result: Result, **changes: Any) -> "Run":
        """`result` as a run, with `changes` to its attributes."""
        return cls(**{key.name: getattr(result, key.name) for key in fields(result)} | changes)

    @property
    def metrics(self) -> pd.DataFrame:
        """The scores, with a row for the model and one for each baseline, and a column a metric.

        The column `p_value` tests that the model beats that row's baseline.
        """
        scores = self.scores
        table = pd.DataFrame([scores.model, *scores.baselines.values()], dtype=float)
        table.index = pd.Index(["model", *scores.baselines])
        return table.assign(p_value=pd.Series(scores.comparisons, dtype=float))

    def figures(self) -> dict[str, "Figure"]:
        """Every figure of the run's page, by its title."""
        return api.pages.figures_of(self)

    def plot(self, title: str | None = None) -> "Figure":
        """One figure of the run's page. A notebook shows it, and its `savefig` writes it.

        Args:
            title: Any words of its title, such as `"ROC"`. The default is the figure that compares
                the model with the baselines over time.
        """
        return api.pages.choose_figure(self.figures(), title)

    def predict(
        self, prices: "pd.DataFrame | pd.Series | Folder | None" = None, as_of: str | None = None
    ) -> pd.DataFrame:
        """The forecast after the last bar, with a row for each instrument.

        A run from `load` also logs the forecast in its folder, as `nextbell predict` does.

        Args:
            prices: Newer prices, as a table or a file. They must overlap the run's own, or
                follow them directly. By default the run's source is read again.
            as_of: Replay this past day or moment, such as `"2024-03-28"`.
        """
        return self._issued(prices, as_of).table()

    def orders(
        self,
        holdings: pd.DataFrame | Folder | None = None,
        cash: float | None = None,
        prices: "pd.DataFrame | pd.Series | Folder | None" = None,
        as_of: str | None = None,
        columns: dict[str, str] | None = None,
        rebalance: bool = False,
        overrides: Sequence[str] = (),
    ) -> pd.DataFrame:
        """The orders that take these holdings to the leading policy's weights, a row an order.

        Args:
            holdings: A table or a file, with the columns `ticker` and `shares`.
            cash: The money beside them. The default is their row with the ticker `CASH`.
            prices: As for `predict`.
            as_of: As for `predict`.
            columns: The holdings' own names for `ticker`, `shares`, `side`, `price` or `value`.
            rebalance: Whether to rebalance today, whatever `backtest.rebalance` says.
            overrides: Other `portfolio.` and `backtest.` keys, such as `["backtest.top_k=30"]`.
        """
        source = Path(holdings) if isinstance(holdings, PathLike) else holdings
        held = Holdings.read(source, cash, columns=columns)
        if held is None:
            raise UserError("Give holdings, or cash to start from nothing.")
        if isinstance(overrides, str):
            overrides = [overrides]
        asked = {"holdings": held, "rebalance": rebalance, "overrides": overrides}
        orders = self._issued(prices, as_of, **asked).orders
        assert orders
        return orders.table

    def save(self, folder: Folder) -> Path:
        """Write a run's folder like the command line's, and return its path.

        A run that is there already stays whole until this one is. Its forecast log is kept.
        """
        target = Path(folder).expanduser()
        require_free(target, [METRICS, PAGE] if self.with_page else [METRICS], option="")
        with replacing(target) as staged:
            self._write(staged)
            self._write_bundle(staged)
        self._copy_log(target)
        if track_record(target):  # The folder's log goes on: it is of this instrument and model.
            api.pages.rebuild_page(target)
        return target

    def update(self, folder: Path) -> None:
        """Write the records and the page again into the run's folder, and leave its bundle."""
        with replacing(folder, stale="") as staged:
            self._write(staged)

    def with_search(self, trials: Trials) -> "Run":
        """With the record, the warnings and the figures of this search, in place of any other's."""
        stale = with_code(Code.SEARCH, self.warnings)
        warnings = [warning for warning in self.warnings if warning not in stale]
        figures = [figure for figure in self.stages if not figure.title.startswith(TITLE)]
        return replace(
            self,
            searches=(trials,),
            warnings=(*warnings, *trials.warnings()),
            stages=[*figures, *trials.diagnostics()],
        )

    def _issued(self, prices: Any, as_of: str | None, **for_orders: Any) -> Forecast:
        newer: Path | pd.DataFrame | None = None
        if isinstance(prices, str | PathLike):
            newer = Path(prices)
        elif prices is not None:
            newer = as_frame(prices)
        if self.lookahead:
            raise UserError("A run with look-ahead cannot be used to predict.")
        if self.bundle:
            issued = forecast(self.bundle, newer, as_of, **for_orders)
        elif self.folder:
            folder = self._own_folder()
            record = track_record(folder)
            issued = predict(folder, newer, as_of, trust=self.trust, **for_orders)
            if track_record(folder) != record:
                api.pages.rebuild_page(folder)
        else:
            raise UserError("This run kept no forecaster. Train it with bundle=true.")
        for warning in issued.warnings:
            notice(f"Warning: {warning}")
        return issued

    def _write(self, staged: Path) -> None:
        records.write(self, staged)
        for name, content in self.extra_files.items():
            with atomic(staged / name) as scratch:
                scratch.write_bytes(content)
        if self.with_page:
            api.pages.write_run_page(self, staged / PAGE)

    def _write_bundle(self, staged: Path) -> None:
        if self.bundle and "model" in self.origin.config:
            bundles.write(self.bundle, staged)
        elif self.bundle:
            notice(
                "Saved without a bundle, which needs a configuration. To predict from a saved run, "
                "make it with nextbell.train."
            )
        elif self.folder and bundles.exists(self.folder):
            with reading(self._own_folder()):
                shutil.copytree(self.folder / bundles.FOLDER, staged / bundles.FOLDER)

    def _copy_log(self, target: Path) -> None:
        """A loaded run takes its live forecasts along, to a folder that has none of its own."""
        if self.folder and not (target / LOG).exists():
            for source in filter(Path.exists, (self.folder / LOG, self.folder / TRACK_RECORD)):
                with atomic(target / source.name) as scratch:
                    shutil.copyfile(source, scratch)

    def _own_folder(self) -> Path:
        assert self.folder
        if records.load(self.folder).origin.job != self.origin.job:
            raise UserError(f"{self.folder} now holds another run. Load it again.")
        return self.folder

    def _repr_html_(self) -> str:
        return run_html(self, self.metrics)


def load(folder: Folder, trust: Sequence[str] = ()) -> Run:
    """Open a run's folder, whether the command line or `save` wrote it. No code in it is run.

    A folder of an earlier format opens too, and its backtest is shown as it was stored. For release
    0.1.0, ROC-AUC and PR-AUC are computed again within folds, so they can differ from its
    `metrics.json`.

    Args:
        folder: The run's folder, or that of one job of a sweep.
        trust: For `predict`: the modules of your own stages, as with `nextbell predict --trust`.

    Example:
        >>> inputs = "denoiser=none", "features=returns", "feature_selector=none", "report=false"
        >>> saved = nextbell.train("model=logistic", *inputs, prices=prices).save("mine")
        >>> nextbell.load(saved).origin.choices["model"]
        'logistic'
    """
    path = Path(folder).expanduser().absolute()
    if not path.is_dir():
        raise UserError(f"{folder} is not a folder. Give the folder of a run.")
    result = records.load(path, with_ledger=True)
    files = [*path.glob(".hydra/*.yaml"), *path.glob(f"{SOURCE}/**/*.*")]
    notes = {
        file.relative_to(path).as_posix(): file.read_bytes()
        for file in files
        if file.suffix in (".yaml", ".py", ".txt") and file.resolve().is_relative_to(path.resolve())
    }
    modules = [trust] if isinstance(trust, str) else list(trust)
    return Run.of(result, folder=path, trust=modules, extra_files=notes)


def finished_in(folder: Path) -> Run | None:
    """The records of the run in `folder`, if it holds a whole one."""
    if not (folder / METRICS).exists():
        return None
    result = records.finished(folder)
    return Run.of(result) if result else None


def outputs_in(folder: Path) -> list[str]:
    """Which of the outputs `report` and `bundle` a run's folder holds."""
    held = {"report": (folder / PAGE).exists(), "bundle": bundles.exists(folder)}
    return [output for output, is_there in held.items() if is_there]


def origin_from(cfg: DictConfig, config: Config, setup: Setup) -> Origin:
    """What identifies a run: its configuration, with the digests of its data and its code."""
    origin = origin_of(cfg, config, fingerprint(setup, evaluate))
    return replace(
        origin,
        data=data_digest(setup.universe),
        code=code_digest(setup),
        sources=origin.sources | source_digests(setup),
    )


def tested(
    setup: Setup,
    origin: Origin,
    with_bundle: bool,
    workers: int | str = "auto",
    shared: Cache | None = None,
) -> Run:
    """Walk forward through `setup` and, `with_bundle`, fit it once more on all the data."""
    run = Run.of(evaluate(setup, with_bundle, workers, shared), origin=origin)
    run = with_idle_settings(run, setup)
    if not with_bundle or run.lookahead:
        return run
    return replace(run, bundle=bundles.trained(setup, run))
