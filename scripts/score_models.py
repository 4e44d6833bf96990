"""Score the standard models on four markets, for docs/results.md.

It needs the extra `all` and the markets' prices in the data folder. Finished runs are kept in the
given folder, so a second call only prints.
"""

import argparse
from pathlib import Path

import nextbell
from nextbell.experiment.evaluation.verdict import Scores

MARKETS = {"sp500": "S&P 500", "ftse": "FTSE 100", "sse": "Shanghai", "nifty": "Nifty 50"}
MODELS = "lstm", "dlinear", "tcn", "transformer", "patchtst", "arima", "garch", "chronos"
CHAIN = "denoiser=none features=candles feature_selector=none split=holdout bundle=false"
# For each target: its metric, and what picks the best of several values.
TARGETS = {"direction": ("accuracy", max), "price": ("r2_oos", max), "volatility": ("qlike", min)}


def score(folder: Path, target: str, model: str, market: str) -> Scores:
    """The scores of one run, which is made unless `folder` already holds it."""
    run = folder / f"{target}-{model}-{market}"
    if not (run / "metrics.json").exists():
        overrides = f"{CHAIN} report=false target={target} model={model} dataset={market}"
        nextbell.train(*overrides.split()).save(run)
    return nextbell.load(run).scores


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def main(folder: Path) -> None:
    for target, (metric, best) in TARGETS.items():
        print_row(f"`target={target}`: {metric}", *MARKETS.values())
        print_row(*["---"] * (len(MARKETS) + 1))
        for model in MODELS:
            runs = [score(folder, target, model, market) for market in MARKETS]
            cells = (f"{run.model[metric]:.3f}{' (skill)' * run.skill}" for run in runs)
            print_row(f"`{model}`", *cells)
        naive = (best(rule[metric] for rule in run.baselines.values()) for run in runs)
        print_row("the best naive rule", *(f"{value:.3f}" for value in naive))
        print(f"\nForecasts: {[run.n_test for run in runs]}.\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", default=Path("outputs/score_models"))
    main(parser.parse_args().folder)
