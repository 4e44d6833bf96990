"""`factors`: every feature of a configuration on its own, with no model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from nextbell.api.display import block
from nextbell.api.folders import inputs_of
from nextbell.api.job import Folder, Job, composer_for
from nextbell.core.errors import UserError, listing
from nextbell.core.files import write_text
from nextbell.core.text import count, day, shortlist
from nextbell.data.rows import Rows
from nextbell.experiment.config.messages import as_user_errors
from nextbell.experiment.config.overrides import key_of
from nextbell.experiment.evaluation.screening import Screen, screen
from nextbell.experiment.leakage import levels, run_checks
from nextbell.experiment.setup import Setup
from nextbell.features.formulas.feature_set import Formulas
from nextbell.forecaster.chain import Forecaster
from nextbell.runs.report import text
from nextbell.runs.report.factors_page import brief, write_factors_page
from nextbell.runs.store.folder import FACTORS_FILES, PAGE, replacing, require_free

# No model is fitted, so the stand-in is one that reads every block and imports nothing heavy.
STAND_IN = ("denoiser=none", "feature_selector=none", "model=ridge", "window=1")
FEWEST_DATES = 30
SPENT = "These dates include the test span, so a factor chosen by them has no test left."


@dataclass(frozen=True, repr=False, eq=False)
class Factors(Screen):
    """The result of `factors`: its `table`, the `likeness` of each pair, and those `found`.

    Attributes:
        dataset: The data's name.
        sentences: What was screened, and what was found.
        warnings: What bears on the result.
        formulas: The text of each factor that is a formula, by its name.
        folder: Where it was saved, if it was.

    Example:
        >>> screened = nextbell.factors("features=returns", prices=stocks, horizons=[1])
        >>> screened.folder is None, len(screened.sentences)
        (True, 2)
    """

    dataset: str
    sentences: tuple[str, ...]
    warnings: tuple[str, ...]
    formulas: Mapping[str, str]
    folder: Path | None = None

    def save(self, folder: Folder) -> Path:
        """Write factors.csv and report.html into `folder`, and return its path."""
        out = Path(folder).expanduser()
        require_free(out, FACTORS_FILES, option="")
        title = f"Factors of {self.dataset}"
        with replacing(out, stale="") as staged:
            write_text(staged / "factors.csv", text.csv(self.table))
            write_factors_page(
                self, staged / PAGE, title, self.sentences, self.warnings, self.formulas
            )
        return out

    def __repr__(self) -> str:
        return "\n".join([*(f"Warning: {one}" for one in self.warnings), *self.sentences])

    def _repr_html_(self) -> str:
        return block(self.warnings, self.sentences, [brief(self).head(20)])


def factors(
    *overrides: str,
    horizons: Sequence[int] = (1, 5, 20),
    with_test: bool = False,
    prices: pd.DataFrame | pd.Series | None = None,
    config_dir: Folder | None = None,
    save: bool = False,
) -> Factors:
    """Screen each feature against the coming returns, as `nextbell factors` does.

    On one instrument, a rank among all dates knows a persistent factor's future. So each value's
    rank among the last tenth of the dates, 250 at most, must pass the test too, with the same sign.

    Args:
        overrides: Those that choose the dataset, the features, the cross-section and the split.
        horizons: The bars that the returns span. They start `target.delay` closes after the
            feature's bar or, if the target has no delay, at the next close.
        with_test: Whether to look at the test span too. A factor chosen so has no test left.
        prices: As for `train`.
        config_dir: As for `train`.
        save: As for `train`.

    Example:
        >>> screened = nextbell.factors("features=returns", prices=stocks, horizons=[1])
        >>> "p_corrected" in screened.table
        True
    """
    if not horizons or min(horizons) < 1:
        raise UserError("Each horizon must be 1 bar or more.")
    keys = set(map(key_of, overrides))
    stand_in = [line for line in STAND_IN if key_of(line) not in keys]
    job = Job.of([*stand_in, *overrides], composer_for(config_dir), prices)
    with as_user_errors():
        folder = Path(job.cfg.hydra.run.dir).expanduser()
    save = save or "hydra.run.dir" in keys
    if save:
        require_free(folder, FACTORS_FILES, inputs=inputs_of(job.config))
    result = _screened(job.setup, sorted(set(horizons)), with_test)
    if save:
        return replace(result, folder=result.save(folder))
    return result


def _screened(setup: Setup, horizons: list[int], with_test: bool) -> Factors:
    if setup.lookahead:
        raise UserError("nextbell factors takes no lookahead switches.")
    whole = setup.universe
    chain = _features_alone(setup.forecaster)
    stop = len(whole) if with_test else setup.split.test_rows(whole)[0]
    # Not even an outcome reaches into the test span.
    universe = replace(whole.known_at(whole.issues[max(stop - 1, 0)]))
    rows = chain.usable(universe, np.arange(stop))
    if len(np.unique(rows.days)) < FEWEST_DATES + horizons[0]:
        raise UserError(
            f"Too few dates: {whole.name} has {stop:,} to screen on, and the features need the "
            f"first {chain.warmup:,}. Give a longer history, or a later split.test_start."
        )
    features = chain.inputs_.unscaled(universe).rows
    if not features(rows.numbers[:1]).names:
        raise UserError("There are no features to screen. Choose some, as in features=alpha158.")
    first_half = universe.known_at(universe.issues[stop // 2])
    leaky = run_checks.leaking_blocks(chain, first_half, universe)
    if leaky:
        raise UserError(f"The features of {leaky[0]} change when later bars are removed.")
    delay = chain.target.delay if "delay" in chain.target.get_params() else 1
    found = screen(rows, features, horizons, delay)

    warnings = []
    if with_test:
        warnings.append(SPENT)
    names = levels.level_readers(chain, universe, rows.numbers)
    if names:
        found.table.loc[found.table["factor"].isin(names), ["p_value", "p_corrected"]] = np.nan
        warnings.append(f"Some factors get no p-value: {levels.in_words(names, universe)}.")
    warnings += whole.warnings
    warnings += [line for feature_set in chain.readers() for line in feature_set.warnings(whole)]
    sentences = (
        _what_was_screened(found, rows, horizons, delay, with_test),
        _what_was_found(found),
    )
    formulas = _formulas(chain)
    return Factors(found.table, found.likeness, whole.name, sentences, tuple(warnings), formulas)


def _formulas(chain: Forecaster) -> dict[str, str]:
    sets = [one for one in chain.feature_sets().values() if isinstance(one, Formulas)]
    return {name: formula.text for one in sets for name, formula in one.formulas().items()}


def _features_alone(forecaster: Forecaster) -> Forecaster:
    """A copy without a denoiser, which gives features without being fitted."""
    chain = forecaster.fresh()
    for stage in (*chain.readers(), *filter(None, [chain.cross_section])):
        stage.check_parameters()
    chain.denoiser = None
    chain.inputs_ = chain.input_chain()
    return chain


def _what_was_screened(
    found: Screen, rows: Rows, horizons: list[int], delay: int, with_test: bool
) -> str:
    first, last = map(day, rows.universe.dates[rows.days[[0, -1]]])
    span = f"from {first} to {last}"
    if not with_test:
        span += ", before the test span"
    spans = shortlist(map(str, horizons), len(horizons), last_separator=" and ")
    unit = "bar" if horizons == [1] else "bars"
    starts = {0: "at the factor's own close", 1: "at the next close"}
    start = starts.get(delay, f"{delay} closes later")
    return (
        f"{count(len(found.likeness), 'factor')} of {rows.universe.name}, {span}, against the "
        f"return over {spans} {unit}, which starts {start}."
    )


def _what_was_found(found: Screen) -> str:
    sentence = (
        f"{len(found.found):,} of {len(found.likeness):,} show a rank IC that is more than luck, "
        f"allowing for all {len(found.table):,} tests"
    )
    if found.found:
        return f"{sentence}: {listing(found.found)}."
    return f"{sentence}."
