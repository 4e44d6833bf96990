"""What a fitted model relies on: how much worse it does when an input is shuffled."""

from dataclasses import replace

import numpy as np
import pandas as pd

from nextbell.core.diagnostic import Diagnostic
from nextbell.core.frame import Frame, LazyFrame
from nextbell.data.rows import Rows
from nextbell.data.universe import Universe
from nextbell.features.titles import readable
from nextbell.forecaster.chain import Forecaster

TITLE = "What the model relied on"
SHOWN = 10  # Features that are scored, besides the blocks.
SCREENED = 32  # Samples, or one whole date, on which every feature is tried.
# Each score is taken on a 50th as many samples as the model learned from, within these bounds.
FEWEST = 250
MOST = 6000


def reliance(fitted: Forecaster, past: Universe) -> list[Diagnostic]:
    """Permutation importance (Breiman, 2001) on the latest validation rows.

    Scoring each of hundreds of features would take longer than the training. So each is first
    shuffled on a few samples, and those that move the outputs most are scored.
    """
    valid = Rows(past, np.sort(fitted.valid_rows_))
    rows = _latest(valid, int(np.clip(len(fitted.learn_rows_) // 50, FEWEST, MOST)))
    first = past.first_sample(max(rows.days[0] - fitted.window + 1, 0))
    span = range(first, past.first_sample(rows.days[-1] + 1))
    samples = np.arange(span.start, span.stop)
    frame = fitted.inputs_.unscaled(past).rows(samples)
    blocks, features = _groups(fitted, frame)
    donors = _donors(past.sample_days[samples])

    def outputs(part: Rows, columns: list[int]) -> np.ndarray:
        def shuffled(numbers: np.ndarray) -> Frame:
            values = frame.values[numbers - first]
            values[:, columns] = frame.values[np.ix_(donors[numbers - first], columns)]
            return replace(frame, values=values)

        return fitted.outputs(part, LazyFrame(shuffled, span))

    if not features:
        return []
    if len(features) > SHOWN:
        few = _latest(rows, SCREENED)
        usual = outputs(few, [])
        moved = {name: np.abs(outputs(few, at) - usual).mean() for name, at in features.items()}
        features = {name: features[name] for name in pd.Series(moved).nlargest(SHOWN).index}
    loss = fitted.loss(outputs(rows, []), rows)
    rises = []
    for group in filter(None, (blocks, features)):
        rise = {name: fitted.loss(outputs(rows, at), rows) - loss for name, at in group.items()}
        rises.append(pd.Series(rise).sort_values(ascending=False))
    table = pd.concat(rises).to_frame("rise")
    note = (
        f"Each input is shuffled in turn on the last {len(rows):,} validation samples, whose loss "
        f"is {loss:.4g}. A rise near or below 0 is no gain from it, or one that others repeat."
    )
    return [Diagnostic(TITLE, "bars", table, "rise in the validation loss", note)]


def _groups(fitted: Forecaster, frame: Frame) -> tuple[dict[str, list[int]], dict[str, list[int]]]:
    """The columns of each block, if there are several, and of each feature that the scaler kept."""
    blocks: dict[str, list[int]] = {}
    features: dict[str, list[int]] = {}
    sets = fitted.feature_sets()
    given = fitted.given_names()
    kept = set(fitted.inputs_.scaler_.kept(frame.rows(slice(0))).columns)
    for position, (block, name) in enumerate(frame.columns):
        if (block, name) in kept:
            blocks.setdefault(f"all of {block}", []).append(position)
            whole = block in sets and sets[block].embedding
            features.setdefault(block if whole else readable(name, given), []).append(position)
    if len(blocks) == 1:
        blocks = {}
    return blocks, features


def _donors(days: np.ndarray) -> np.ndarray:
    """For each sample, a random one of another date, which is the same for all of its own date.

    So a feature that all stocks of a date share stays one.
    """
    rng = np.random.default_rng(0)
    _, starts, codes, counts = np.unique(
        days, return_index=True, return_inverse=True, return_counts=True
    )
    other = rng.permutation(len(starts))[codes]
    return np.asarray(starts[other] + rng.integers(counts[other]))


def _latest(rows: Rows, count: int) -> Rows:
    """The last `count` samples, and the rest of the first one's date."""
    return rows[rows.days >= rows.days[-count:][0]]
