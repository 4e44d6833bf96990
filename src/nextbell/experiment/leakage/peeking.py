"""A forecaster whose stages are fitted on the whole history, for the switches that ask for it."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from sklearn.base import clone

from nextbell.core.diagnostic import Diagnostic
from nextbell.core.samples import Task
from nextbell.data.universe import Universe
from nextbell.denoise.base import Denoiser, TrailingFilter
from nextbell.experiment.leakage.whole_decomposition import with_whole_decompositions
from nextbell.forecaster.chain import Forecaster
from nextbell.forecaster.feature_table import named
from nextbell.forecaster.inputs import InputChain, Unscaled
from nextbell.forecaster.scaling import Scaler
from nextbell.selection.base import Selector
from nextbell.targets.training import Training


class WholeSeries(Denoiser):
    """Applies a two-sided filter to all of each instrument's closes at once, which is look-ahead.

    Args:
        denoiser: The filter. Its window becomes the whole series.
    """

    def __init__(self, denoiser: TrailingFilter) -> None:
        self.denoiser = denoiser

    def fit_all(self, closes: dict[str, pd.Series]) -> Self:
        """Filter each series, by the name that `transform` will find on its closes."""
        self.filtered_ = {}
        for name, close in sorted(closes.items(), key=lambda item: len(item[1])):
            if len(close) >= self.denoiser.window or len(closes) == 1:
                self.denoiser_ = clone(self.denoiser).set_params(window=len(close)).fit(close)
                close = pd.Series(self.denoiser_.filtered(close.to_numpy()[None])[0], close.index)
            self.filtered_[name] = close
        return self

    def transform(self, close: pd.Series) -> pd.Series:
        return self.filtered_[str(close.name)].reindex(close.index).fillna(close)

    def diagnostics(self) -> list[Diagnostic]:
        return self.denoiser_.diagnostics()


class Peeking(Forecaster):
    """Fits the stages named in `on` on the `whole` universe, whatever past it is handed."""

    whole: Universe
    on: tuple[str, ...]

    @classmethod
    def of(cls, forecaster: Forecaster, whole: Universe, on: tuple[str, ...]) -> Self:
        """`forecaster` with these switches."""
        params = forecaster.get_params(deep=False)
        if "denoiser" in on:
            closes = [market.close.to_numpy() for market in whole.markets.values()]
            params["features"] = named(params["features"])
            for key in ("features", "model"):
                params[key] = with_whole_decompositions(params[key], closes)
        peeking = cls(**params).using(forecaster.cache)
        peeking.whole, peeking.on = whole, on
        return peeking

    def fresh(self) -> Self:
        copy = super().fresh()
        copy.whole, copy.on = self.whole, self.on
        return copy

    def input_chain(self) -> "PeekingInputs":
        return PeekingInputs(**vars(super().input_chain()), forecaster=self)


@dataclass(eq=False, kw_only=True)
class PeekingInputs(InputChain):
    """The stages of a `Peeking` forecaster."""

    forecaster: Peeking

    def filtered_closes(self) -> dict[str, pd.Series]:
        """Each instrument's closes, denoised as a whole; by EEMD if the run has no denoiser."""
        denoiser = self._whole_denoiser()
        closes = self._closes().items()
        return {name: denoiser.transform(close).fillna(close) for name, close in closes}

    def fit_denoiser(self, denoiser: Denoiser, training: Training) -> Denoiser:
        if "denoiser" in self.forecaster.on:
            return self._whole_denoiser()
        return super().fit_denoiser(denoiser, training)

    def fit_scaler(self, unscaled: Unscaled, training: Training) -> Scaler:
        if "scaler" in self.forecaster.on:
            unscaled, training = self._everything(training)
        return super().fit_scaler(unscaled, training)

    def fit_selector(self, unscaled: Unscaled, training: Training, task: Task) -> Selector | None:
        if "feature_selector" in self.forecaster.on:
            unscaled, training = self._everything(training)
        return super().fit_selector(unscaled, training, task)

    def _closes(self) -> dict[str, pd.Series]:
        markets = self.forecaster.whole.markets
        return {name: market.close.rename(name) for name, market in markets.items()}

    def _whole_denoiser(self) -> Denoiser:
        from nextbell.denoise.eemd import Eemd  # It imports numba.

        denoiser, closes = self.forecaster.denoiser or Eemd(), self._closes()
        if isinstance(denoiser, TrailingFilter):
            return self.cached_fit(WholeSeries(denoiser), closes, fit=WholeSeries.fit_all)
        return self.cached_fit(denoiser, max(closes.values(), key=len))

    def _everything(self, training: Training) -> tuple[Unscaled, Training]:
        universe = self.forecaster.whole
        whole = self.forecaster.plan(universe, np.arange(len(universe)))
        return self.unscaled(universe), replace(whole, learn=whole.everything, valid=training.valid)
