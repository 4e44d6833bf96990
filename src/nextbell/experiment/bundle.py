"""A fitted forecaster with its data and configuration, in files that hold no code."""

import shutil
import uuid
import warnings
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED

import numpy as np
import pandas as pd
from filelock import FileLock
from sklearn.exceptions import InconsistentVersionWarning
from threadpoolctl import threadpool_limits

from nextbell import __version__
from nextbell.core.errors import UserError
from nextbell.core.fingerprint import library_versions
from nextbell.core.progress import notice
from nextbell.data.datasets import default_data_dir
from nextbell.data.market import Market
from nextbell.data.side import Side
from nextbell.experiment import trust
from nextbell.experiment.build import build_setup, data_dir
from nextbell.experiment.config import Config
from nextbell.experiment.records import FORMAT, read_json, write_json
from nextbell.experiment.result import Result
from nextbell.experiment.setup import Setup
from nextbell.forecaster.chain import Forecaster
from nextbell.tuning.space import with_params

FOLDER, REPLACED = "bundle", ".bundle-replaced"
ABOUT, STATE, BARS = "bundle.json", "forecaster.skops", "bars.parquet"
DESCRIBES = "__describes__"


@dataclass(frozen=True)
class Tested:
    """What the run that made a bundle found, from its first test date on."""

    verdict: str
    skill: bool
    start: str


@dataclass(frozen=True)
class Bundle:
    """`fitted` was fitted on all of `setup.market`."""

    config: Config
    setup: Setup
    fitted: Forecaster
    tested: Tested

    def refitted(self, past: Market) -> "Bundle":
        """Fitted as a fold that begins at the last bar of `past` would be."""
        rows = self.setup.split.train_rows(len(past) - 1)
        with threadpool_limits(1, "blas"):
            fitted = self.setup.tuner.refit(self.fitted, past, rows)
        return replace(self, setup=replace(self.setup, market=past), fitted=fitted)


def trained(setup: Setup, result: Result) -> Bundle:
    """The run's forecaster, refitted on all its data."""
    assert result.fitted
    first = setup.market.dates[setup.split.folds(setup.market)[0].test_rows[0]]
    tested = Tested(result.scores.verdict, result.scores.skill, first.isoformat())
    config = _anchored(result.origin.config) | {"tracker": {}, "cache_dir": None}
    folder = data_dir(config)
    config["data_dir"] = None if folder == default_data_dir() else str(folder.absolute())
    everything = setup.market.known_at(setup.market.issues[-1])
    return Bundle(config, setup, result.fitted, tested).refitted(everything)


def exists(run_dir: Path) -> bool:
    return (run_dir / FOLDER / ABOUT).exists()


def remove(run_dir: Path) -> None:
    for name in (FOLDER, REPLACED):
        if (run_dir / name / ABOUT).exists():
            shutil.rmtree(run_dir / name)


def save(bundle: Bundle, run_dir: Path) -> None:
    """The folder appears whole or not at all, and the one before stays readable until then."""
    market, scratch = bundle.setup.market, run_dir / f".{uuid.uuid4().hex}"
    scratch.mkdir(parents=True)
    try:
        market.bars.to_parquet(scratch / BARS)
        for i, side in enumerate(market.side.values()):
            side.records.assign(**{DESCRIBES: side.describes}).to_parquet(
                scratch / f"side-{i}.parquet"
            )
        outputs = _last_outputs(bundle.fitted, market)
        if state := _state(bundle.fitted, market, outputs):
            (scratch / STATE).write_bytes(state)
        about = {
            "format": FORMAT,
            "nextbell": __version__,
            "libraries": library_versions(),
            "tested": asdict(bundle.tested),
            "market": {"name": market.name, "calendar": market.calendar, "issued": market.issued},
            "side_max_ages": {name: side.max_age.isoformat() for name, side in market.side.items()},
            "tuned": bundle.setup.tuner.chosen(bundle.fitted),
            "last_outputs": outputs.tolist(),
            "config": bundle.config,
        }
        write_json(scratch / ABOUT, about)
        with FileLock(run_dir / ".bundle.lock"):
            if exists(run_dir):
                shutil.rmtree(run_dir / REPLACED, ignore_errors=True)
                (run_dir / FOLDER).rename(run_dir / REPLACED)
            scratch.rename(run_dir / FOLDER)
            shutil.rmtree(run_dir / REPLACED, ignore_errors=True)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def load(run_dir: Path, trusted: Sequence[str] = (), cache_dir: Path | None = None) -> Bundle:
    """Runs no code from the bundle, and imports none that it names outside `trust`'s lists."""
    places = [run_dir / FOLDER, run_dir / REPLACED, run_dir]
    folder = next((one for one in places if (one / ABOUT).is_file()), None)
    if not folder:
        raise UserError(
            f"{run_dir} holds no bundle. Give the folder of a run; a sweep's jobs need bundle=true."
        )
    try:
        about = read_json(folder / ABOUT)
        config = about["config"] | {"cache_dir": cache_dir}
        trust.check_config(about["config"], trusted)
        market = Market.of(pd.read_parquet(folder / BARS), **about["market"])
        ages = enumerate(about["side_max_ages"].items())
        side = {name: _side(folder / f"side-{i}.parquet", age) for i, (name, age) in ages}
        tested = Tested(**about["tested"])
    except UserError:
        raise
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise UserError(f"The bundle {folder} is damaged ({error}). Train again.") from error
    setup = build_setup(config, replace(market, side=side))
    bundle = Bundle(about["config"], setup, with_params(setup.forecaster, about["tuned"]), tested)
    try:
        fitted = _read_state((folder / STATE).read_bytes(), trusted).using(setup.forecaster.cache)
        if (about["nextbell"], about["libraries"]) != (__version__, library_versions()):
            _require_same(fitted, setup.market, about["last_outputs"])
        return replace(bundle, fitted=fitted)
    except trust.Untrusted:
        raise
    except Exception as error:  # Each library fails in its own way on state that it cannot read.
        cause = f"{type(error).__name__}: {error}".splitlines()[0][:200]
        notice(f"The fitted state cannot be read here ({cause}). Refitting from the bundle's data.")
        return bundle.refitted(setup.market)


def _read_state(state: bytes, trusted: Sequence[str]) -> Forecaster:
    from skops.io import loads

    with warnings.catch_warnings():
        warnings.simplefilter("error", InconsistentVersionWarning)
        fitted: Forecaster = loads(state, trusted=trust.check_state(state, trusted))
    return fitted


def _state(fitted: Forecaster, market: Market, outputs: np.ndarray) -> bytes | None:
    """None for a user's stage whose state does not survive the format. `load` then refits it."""
    from skops.io import dumps, get_untrusted_types, loads

    try:
        state: bytes = dumps(fitted, compression=ZIP_DEFLATED, compresslevel=1)
        copy = loads(state, trusted=get_untrusted_types(data=state))
        _require_same(copy.using(fitted.cache), market, outputs)
    except Exception as error:
        notice(f"The fitted state cannot be saved ({type(error).__name__}), so predict will refit.")
        return None
    return state


def _last_outputs(fitted: Forecaster, market: Market) -> np.ndarray:
    return fitted.outputs(market, np.array([len(market) - 1]))


def _require_same(fitted: Forecaster, market: Market, outputs: Any) -> None:
    if not np.allclose(_last_outputs(fitted, market), outputs, rtol=1e-5, atol=1e-7):
        raise ValueError("it no longer gives the forecast that it gave when it was saved")


def _side(path: Path, max_age: str) -> Side:
    records = pd.read_parquet(path)
    describes = pd.DatetimeIndex(records.pop(DESCRIBES)).rename(None)
    return Side(records, describes, pd.Timedelta(max_age))


def _anchored(node: Any, key: str = "") -> Any:
    """With absolute paths to the user's own files, since cron starts in another folder."""
    if isinstance(node, dict):
        return {name: _anchored(value, name) for name, value in node.items()}
    own = key == "path" or (key == "file" and str(node).startswith(("./", "../")))
    return str(Path(node).expanduser().absolute()) if own and isinstance(node, str) else node
