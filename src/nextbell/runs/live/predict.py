"""The forecast after the last known bar, from a run's folder or from a bundle in memory."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import pandas as pd

from nextbell.core.errors import UserError
from nextbell.core.progress import notice
from nextbell.data.readers.holdings.book import Holdings
from nextbell.experiment.evaluation.verdict import lookahead_warning
from nextbell.runs.live import forecast_log, track_record
from nextbell.runs.live.current_data import CurrentData, Prices, current_data
from nextbell.runs.live.forecast import Forecast, issue
from nextbell.runs.live.orders import Request, orders
from nextbell.runs.live.refit import Fit, fit_for, with_updates
from nextbell.runs.store import bundle as bundles
from nextbell.runs.store.bundle import Bundle
from nextbell.runs.store.data_folders import folder_for
from nextbell.runs.store.documents import read_json
from nextbell.runs.store.folder import METRICS, reading, require_free


def forecast(
    bundle: Bundle,
    prices: Prices | None = None,
    as_of: str | None = None,
    refit: bool = False,
    data_dir: Path | None = None,
    now: pd.Timestamp | None = None,
    holdings: Holdings | None = None,
    rebalance: bool = False,
    overrides: Sequence[str] = (),
) -> Forecast:
    """The forecast of a bundle after the last known bar. Nothing is logged, and no refit is kept.

    Args:
        bundle: A trained run.
        prices: A file or a DataFrame to read in place of the run's source. It may hold the whole
            history, or only the latest bars.
        as_of: A past day, such as `2024-03-28`, or a moment, whose forecast is replayed.
        refit: Whether to fit the model again if the schedule that was tested asks for it.
        data_dir: Where prices and side data lie. The default is the run's.
        now: The time of the call, with a time zone. The default is the clock's.
        holdings: With these, the forecast also has its `orders`.
        rebalance: Whether those rebalance today, whatever the schedule says.
        overrides: Other `portfolio.` and `backtest.` keys for them, such as `backtest.top_k=30`.

    Raises:
        UserError: If the data is stale, or cannot give the forecast that the test would.
    """
    request = Request.of(bundle, holdings, rebalance, overrides)
    result, _, data = _issued(bundle, prices, as_of, refit, data_dir, _utc(now))
    return _with_orders(result, bundle, data, request)


def predict(
    run_dir: Path | str,
    prices: Prices | None = None,
    as_of: str | None = None,
    refit: bool = False,
    trust: Sequence[str] = (),
    data_dir: Path | None = None,
    now: pd.Timestamp | None = None,
    holdings: Holdings | None = None,
    rebalance: bool = False,
    overrides: Sequence[str] = (),
) -> Forecast:
    """As `forecast`, for the run in `run_dir`, whose log, track record and refit are kept there.

    A replay, and a forecast from another series than the run's, leave the folder as it is.

    Args:
        trust: Modules, URLs and models that the bundle may name besides nextbell's own.
    """
    run_dir = Path(run_dir)
    now = _utc(now)
    _refuse_lookahead(_switches_of(run_dir))  # Such a run has no bundle to say so.
    # A run that is trained into the folder meanwhile must not be replaced by this one's refit.
    with reading(run_dir) if refit else nullcontext():
        bundle = bundles.load(run_dir, trust, keep_refit=not as_of)
        request = Request.of(bundle, holdings, rebalance, overrides)
        result, fit, data = _issued(bundle, prices, as_of, refit, data_dir, now)
        if as_of or data.replay or not data.continues:
            return _with_orders(result, bundle, data, request)
        require_free(run_dir, [track_record.NAME], option="")
        if fit.keep:
            bundles.save(fit.bundle, run_dir)

    target = fit.bundle.fitted.target
    recorded = forecast_log.record(run_dir, result.rows, data, target, bundle.identity, now)
    result = _with_orders(result, bundle, data, request, recorded.lines)
    if recorded.lines.empty:
        return result
    record = track_record.updated(run_dir, recorded.lines, fit.bundle, data.finished)
    return replace(result, logged=recorded.logged, record=record)


def _issued(
    bundle: Bundle,
    prices: Prices | None,
    as_of: str | None,
    refit: bool,
    data_dir: Path | None,
    now: pd.Timestamp,
) -> tuple[Forecast, Fit, CurrentData]:
    _refuse_lookahead(bundle.setup.lookahead)
    data = current_data(bundle, prices, as_of, folder_for(bundle.config, data_dir), now)
    fit = fit_for(bundle, data, refit)
    fit = with_updates(fit, data, refit)
    result = issue(fit, data)
    if data.provisional:
        notice(f"Provisional, and not logged: {data.provisional}")
    return result, fit, data


def _with_orders(
    result: Forecast,
    bundle: Bundle,
    data: CurrentData,
    request: Request | None,
    logged: pd.DataFrame | None = None,
) -> Forecast:
    if request is None:
        return result
    placed = orders(bundle, data, result.rows, request, logged)
    warnings = (*result.warnings, *placed.remarks)
    return replace(result, orders=placed, holdings=request.holdings, warnings=warnings)


def _utc(now: pd.Timestamp | None) -> pd.Timestamp:
    return pd.Timestamp.now("UTC") if now is None else now.tz_convert("UTC")


def _switches_of(run_dir: Path) -> list[str]:
    """The switches of `lookahead` that the run in this folder was made with."""
    path = run_dir / METRICS
    try:
        with reading(run_dir):
            if not path.exists():
                return []
            return list(read_json(path)["lookahead"])
    except UserError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise UserError(f"{path} is damaged. Train again.") from error


def _refuse_lookahead(switches: Sequence[str]) -> None:
    if switches:
        raise UserError(f"{lookahead_warning(switches)} It cannot be used to predict.")
