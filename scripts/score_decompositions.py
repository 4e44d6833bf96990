"""Score each decomposition with and without look-ahead, for docs/results.md.

It needs the four markets' prices in the data folder, and takes about 5 minutes of CPU time.
"""

import numpy as np

from nextbell.experiment.config.build import build_setup
from nextbell.experiment.config.compose import compose, settle
from nextbell.experiment.evaluation.verdict import Scores
from nextbell.experiment.run import evaluate

MARKETS = "sp500", "ftse", "sse", "nifty"
METHODS = "ceemdan", "vmd", "ssa"
USES = {
    "denoiser": "denoiser={} features=returns model=logistic",
    "components": "denoiser=none features=components decomposition={} model=logistic",
    "per_component": "denoiser=none decomposition={} model=per_component",
}
PLAIN = "denoiser=none features=returns model=logistic"
WHOLE = "lookahead=[denoiser]"


def score(chain: str, dataset: str, *more: str) -> Scores:
    """The scores of `nextbell train` with these overrides, and no feature selector."""
    overrides = [*chain.split(), "feature_selector=none", f"dataset={dataset}", *more]
    return evaluate(build_setup(settle(compose(overrides)))).scores


def accuracies(runs: list[Scores]) -> str:
    """The mean accuracy, and the lowest and highest."""
    percent = 100 * np.array([run.model["accuracy"] for run in runs])
    return f"{percent.mean():.1f} ({percent.min():.1f} to {percent.max():.1f})"


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    print_row("method", "use", "whole series", "random walk", "causal", "markets with skill")
    print_row(*["---"] * 6)
    for method in METHODS:
        for use, template in USES.items():
            chain = template.format(method)
            whole = [score(chain, market, WHOLE) for market in MARKETS]
            walk = score(chain, "random_walk", WHOLE).model["accuracy"]
            causal = [score(chain, market) for market in MARKETS]
            skilled = str(sum(run.skill for run in causal))
            figures = accuracies(whole), f"{100 * walk:.1f}", accuracies(causal), skilled
            print_row(f"`{method}`", use, *figures)
    plain = [score(PLAIN, market) for market in MARKETS]
    print_row("none", "returns alone", "", "", accuracies(plain), str(sum(r.skill for r in plain)))
    majority = np.mean([run.baselines["majority"]["accuracy"] for run in plain])
    print(f"\nThe majority class: {100 * majority:.1f}. Days: {[run.n_test for run in plain]}.\n")

    print_row("method", "whole series", "causal", "causal, own component only")
    print_row(*["---"] * 4)
    for method in METHODS:
        chain = f"{USES['per_component'].format(method)} target=price"
        forms = [WHOLE], [], ["model.shared_inputs=false"]
        r2 = (score(chain, MARKETS[0], *form).model["r2_oos"] for form in forms)
        print_row(f"`{method}`", *(f"{value:.2f}" for value in r2))


if __name__ == "__main__":
    main()
