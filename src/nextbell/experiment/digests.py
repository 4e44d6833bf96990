"""Digests that tell whether two runs had the same data, and the same code."""

from nextbell.core.fingerprint import code_fingerprint, code_parts, value_fingerprint
from nextbell.data.universe import Universe
from nextbell.experiment.loop import walk
from nextbell.experiment.setup import Setup


def data_digest(universe: Universe) -> str:
    """A digest of the bars, their issue times, the membership, side data and attributes.

    The dataset's name, nextbell's code and the libraries' versions do not enter it.
    """
    return value_fingerprint(
        [] if universe.single else universe.tickers,
        [instrument.bars for instrument in universe.markets.values()],
        universe.issues,
        universe.members,
        {name: (side.records, side.max_age) for name, side in universe.side.items()},
        *universe.attributes.items(),
    )


def code_digest(setup: Setup) -> str:
    """A digest of the code behind a run's forecasts and scores, and of the libraries' versions.

    Parameters and data do not enter it, so runs that differ only in their seed share it.
    """
    return code_fingerprint(walk, setup.forecaster, setup.split, setup.tuner, setup.backtest)


def source_digests(setup: Setup) -> dict[str, str]:
    """That code piece by piece, so that runs of different methods can tell if they share it."""
    return code_parts(walk, setup.forecaster, setup.split, setup.tuner, setup.backtest)
