"""The peers' side of benchmark_peers.py, for a Python of their own. It prints one JSON object."""

import json
import logging
import sys
import time
import warnings

import numpy as np
import pandas as pd

FIELDS = ("open", "high", "low", "close", "volume")


def kunquant(prices: str) -> dict[str, float]:
    """Alpha158 for every bar. Compiling it is not counted."""
    from KunQuant.Driver import KunCompilerConfig
    from KunQuant.jit import cfake
    from KunQuant.Op import Builder, Input, Output
    from KunQuant.predefined.Alpha158 import AllData
    from KunQuant.runner import KunRunner
    from KunQuant.Stage import Function

    builder = Builder()
    with builder:
        data = AllData(**{name: Input(name) for name in (*FIELDS, "amount")})
        price = {
            "windows": [0],
            "feature": [(k.upper(), getattr(data, k)) for k in (*FIELDS[:3], "vwap")],
        }
        config = {"kbar": {}, "price": price, "rolling": {"windows": [5, 10, 20, 30, 60]}}
        for factor, name in zip(*data.build(config), strict=True):
            Output(factor, name)
    settings = KunCompilerConfig(input_layout="TS", output_layout="TS")
    library = cfake.compileit(
        [("alpha158", Function(builder.ops), settings)], "alpha158", cfake.CppCompilerConfig()
    )
    wide = pd.read_parquet(prices).pivot(index="date", columns="ticker")
    inputs = {name: np.ascontiguousarray(wide[name], np.float32) for name in FIELDS}
    inputs["amount"] = inputs["close"] * inputs["volume"]
    executor, start = KunRunner.createSingleThreadExecutor(), time.process_time()
    KunRunner.runGraph(executor, library.getModule("alpha158"), inputs, 0, len(wide))
    return {"seconds": time.process_time() - start}


def alpha_lib(prices: str, *windows: str) -> dict[str, float]:
    """The 100 formulas of `benchmark_peers.formulas`. The best of three runs counts."""
    import alpha

    wide = pd.read_parquet(prices).pivot(index="date", columns="ticker")
    close, volume = (wide[name].to_numpy(float).T.ravel() for name in ("close", "volume"))
    stocks = wide["close"].shape[1]
    alpha.set_ctx(groups=stocks, flags=alpha.FLAG_SKIP_NAN)

    def centred(values: np.ndarray) -> np.ndarray:
        table = values.reshape(stocks, -1)
        return table - np.nanmean(table, axis=0)

    def seconds() -> float:
        start = time.process_time()
        growth = close / alpha.REF(close, 1)  # As in nextbell, what formulas share is done once.
        volume_ranks = alpha.CC_RANK(volume)
        for n in map(int, windows):
            alpha.CC_RANK(alpha.CORR2(close, volume, n))
            alpha.CC_RANK(alpha.STDDEV(growth, n))
            alpha.MA(volume_ranks, n)
            centred(alpha.RANK(volume, n))
            np.divide(close, alpha.HHV(close, n))
        return time.process_time() - start

    return {"seconds": min(seconds() for _ in range(3))}


def cvxportfolio(returns: str, forecasts: str, days: str) -> dict[str, float]:
    """A long-only book against equal weights, with 20 factors and linear costs."""
    import cvxportfolio as cvx

    moves, expected = pd.read_parquet(returns), pd.read_parquet(forecasts)
    data = cvx.UserProvidedMarketData(
        moves.assign(cash=0.0), cash_key="cash", min_history=pd.Timedelta(0)
    )
    risk = cvx.FactorModelCovariance(num_factors=20)
    objective = cvx.ReturnsForecast(expected) - 50 * risk - cvx.TransactionCost(a=2e-3, b=None)
    policy = cvx.SinglePeriodOptimization(
        objective, [cvx.LongOnly(), cvx.NoCash()], benchmark=cvx.Uniform(), solver="CLARABEL"
    )
    simulator = cvx.MarketSimulator(market_data=data, costs=[cvx.TransactionCost(a=1e-3, b=None)])
    start = time.process_time()
    simulator.backtest(policy, moves.index[-int(days) - 1], moves.index[-1])
    return {"seconds": time.process_time() - start}


def alphalens(factor: str, closes: str) -> dict[str, float]:
    """The rank IC and each fifth's mean return, from the next close over five bars."""
    import alphalens as al

    values, prices = pd.read_parquet(factor)["factor"], pd.read_parquet(closes).shift(-1)
    outcome = (prices.shift(-5) / prices - 1).stack().rename("5D").rename_axis(values.index.names)
    table = al.utils.get_clean_factor(values, outcome.dropna().to_frame(), max_loss=1)
    fifths = al.performance.mean_return_by_quantile(table, by_date=True)[0]["5D"]
    rank_ic = al.performance.factor_information_coefficient(table)["5D"].mean()
    means = fifths.groupby(level=0).mean()
    return {"rank_ic": rank_ic, **{f"return_q{i}": mean for i, mean in means.items()}}


def darts(prices: str, kind: str, *epochs: str) -> dict[str, float]:
    """A walk-forward over the last quarter of the returns, with a refit every 252 bars.

    `epochs` are those of each fit. As in nextbell, the last 15% of its bars are validated on.
    """
    from darts import TimeSeries
    from darts.models import BlockRNNModel, TCNModel

    returns = np.log(pd.read_csv(prices)["close"]).diff().dropna().to_numpy(np.float32)
    series = TimeSeries.from_values(returns / returns[: len(returns) * 3 // 4].std())
    quiet = {"accelerator": "cpu", "enable_progress_bar": False, "enable_model_summary": False}
    starts = range(len(series) * 3 // 4, len(series), 252)
    for start, count in zip(starts, epochs, strict=True):
        shared = {"n_epochs": int(count), "batch_size": 64, "pl_trainer_kwargs": quiet}
        if kind == "lstm":
            model = BlockRNNModel(20, 1, model="LSTM", hidden_dim=64, **shared)
        else:
            model = TCNModel(20, 1, kernel_size=3, num_filters=16, dropout=0.1, **shared)
        held_out = int(0.85 * start)
        model.fit(series[:held_out], val_series=series[held_out - 20 : start])
        model.historical_forecasts(series[: start + 252], start=start, retrain=False)
    return {}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    print("\n" + json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
