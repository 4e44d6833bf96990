"""The figures of a sweep. All of them use the display names of the paper's table."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from nextbell.experiment.result import Result
from nextbell.runs.comparison.leaderboard import Standing
from nextbell.runs.comparison.names import Name, display
from nextbell.runs.comparison.paper_table import PaperTable, TableOptions
from nextbell.runs.comparison.row_notes import voiding
from nextbell.runs.report import canvas, text
from nextbell.runs.report.canvas import COLOURS, FONT, Exhibit
from nextbell.runs.report.diagnostics import curve

INTERVALS = "Lines are 95% intervals that allow for the luck of dates and of seeds, each alone."
LEARNING_CURVE = "Model loss by epoch"  # The title of a network's own figure.
PRECISION_RECALL = "Precision and recall"
OF_ONE_CLASS = {"precision", "recall", "f1", "pr_auc"}  # Metrics that this curve explains.
RARE = 0.35  # With a smaller share of one class, a ROC curve looks better than the forecasts are.
PANELS_ACROSS = 3
FEWEST_VALUES = 3  # Of a numeric key, for a line through them.


def overview(table: PaperTable) -> Exhibit:
    """The table's first metric as a figure: a plot for each column, and in it a row an arm."""
    block = table.blocks[0]
    count = len(table.columns)
    across = 2 if count == 4 else min(count, PANELS_ACROSS)
    down = -(-count // across)
    height = down * canvas.height_for(len(table.models))
    figure, _ = canvas.new_figure(height=height, rows=down, columns=across)
    y = np.arange(len(table.models))
    rivals = block.means.drop(table.models)
    best_rival = {"higher": rivals.max(), "lower": rivals.min()}.get(block.better or "")
    for axes in figure.axes[count:]:
        axes.remove()
    for column, (axes, name) in enumerate(zip(figure.axes, table.column_names, strict=True)):
        means = block.means.loc[table.models, column].to_numpy()
        spreads = block.spreads.loc[table.models, column].to_numpy()
        axes.hlines(y, means - spreads, means + spreads, color=COLOURS[0], linewidth=1.4)
        axes.plot(means, y, "o", color=COLOURS[0], markersize=4)
        if best_rival is not None and np.isfinite(best_rival[column]):
            axes.axvline(best_rival[column], color=canvas.INK, linestyle=":", linewidth=1)
        axes.set_title(canvas.plain(name, 66 // across), fontsize=FONT, color=canvas.INK)
        axes.locator_params(axis="x", nbins=(5, 4, 2)[across - 1])
        axes.ticklabel_format(axis="x", scilimits=(-3, 4), useOffset=False)
        axes.margins(x=0.12)
        canvas.name_ticks(axes, "y", table.models)
        axes.tick_params(labelleft=column % across == 0)
    if table.rows_are_numbers:
        figure.supylabel(canvas.plain(table.heading), fontsize=FONT, color=canvas.INK)
    label = canvas.plain(block.title, 40)
    note = "A dot is the mean over seeds, and its line one standard deviation to each side."
    if best_rival is not None and len(rivals):
        label += " (dotted: the best baseline)"
    figure.supxlabel(label, fontsize=FONT, color=canvas.INK)
    exhibit = Exhibit(f"{block.title} by dataset", figure, note)
    _stamp([exhibit], table.standings)
    return exhibit


@dataclass(frozen=True)
class GroupFigures:
    """The figures of one comparison group, and the tables that go with them.

    Attributes:
        table: The paper's table that the group is a column of.
        column: Which one.
        options: The user's names and metrics.
    """

    table: PaperTable
    column: int
    options: TableOptions

    @property
    def standing(self) -> Standing:
        """The group's leaderboard."""
        return self.table.standings[self.column]

    @property
    def names(self) -> dict[str, Name]:
        """Each arm's display name, by its name in the standing."""
        return self.table.rows[self.column]

    def exhibits(self) -> list[Exhibit]:
        """All that bear on this group, in the page's order."""
        exhibits = [
            *self._against_values(),
            *self._against_reference(),
            *self._effects(),
            *self._learning_curves(),
            *self._curves(),
        ]
        _stamp(exhibits, [self.standing])
        return exhibits

    @property
    def _unit(self) -> str:
        return f"change in {self.table.loss} (below 0 is better)"

    def _name(self, key: str) -> Name:
        return display(key, self.options.names)

    def _runs(self) -> dict[str, list[Result]]:
        """Each arm's runs by display name, with the best arms first if not all can have a colour.

        Otherwise they have the table's order, so that an arm has one colour on every dataset.
        """
        arms = self.standing.group.arms
        ranked = self.standing.table.index
        runs: dict[str, list[Result]] = {self.names[name]: arms[name].runs for name in ranked}
        if len(runs) > len(COLOURS):
            return runs
        return {name: runs[name] for name in self.table.models if name in runs}

    def _against_values(self) -> list[Exhibit]:
        """For each numeric key, the first metric over its values: a line for each other setting."""
        group = self.standing.group
        block = self.table.blocks[0]
        settings = pd.DataFrame({self.names[k]: arm.settings for k, arm in group.arms.items()}).T
        exhibits = []
        for key in group.swept_keys:
            values = pd.to_numeric(settings[key], errors="coerce")
            values = values[np.isfinite(values)]
            if values.nunique() < FEWEST_VALUES:
                continue
            others = [other for other in group.swept_keys if other != key]
            points = pd.DataFrame(
                {
                    "value": values,
                    "mean": block.means.loc[values.index, self.column],
                    "spread": block.spreads.loc[values.index, self.column].fillna(0),
                    "line": [
                        " / ".join(map(self._name, settings.loc[row, others]))
                        for row in values.index
                    ],
                }
            )
            heading = " / ".join(map(self._name, others))
            figure = _over_values(points, self._name(key), block.title, heading)
            note = "The mean over seeds, and one standard deviation to each side."
            exhibits.append(Exhibit(f"{block.title} against {key}", figure, note))
        return exhibits

    def _against_reference(self) -> list[Exhibit]:
        standing = self.standing
        others = standing.table.drop(standing.reference).query("withheld == ''")
        if others.empty:
            return []
        others = others.rename(index=self.names).rename_axis(self.table.heading)
        table = _changes_as_text(others)
        table["p (Holm)"] = others["p_holm"].map(text.p_value)
        note = (
            f"The reference is {self.names[standing.reference]}, as {standing.reference_reason}. "
            "p is two-sided, and corrected for all the rows here."
        )
        key = self.table.heading if self.table.rows_are_numbers else ""
        return [
            Exhibit("Against the reference", _forest_plot(others, self._unit, key), INTERVALS),
            Exhibit(f"Against the reference: {self._unit}", table, note),
        ]

    def _effects(self) -> list[Exhibit]:
        """The effect of each swept key. With one key, those are the changes from the reference."""
        effects = self.standing.effects
        if effects.empty or len(self.standing.group.swept_keys) < 2:
            return []
        moves = effects[["factor", "base", "level"]].map(self._name).to_numpy()
        effects = effects.set_axis([f"{key}: {base} → {level}" for key, base, level in moves])
        table = _changes_as_text(effects).assign(pairs=effects["pairs"].to_numpy())
        note = "The mean over the pairs of configurations that differ in nothing else."
        # A figure's title names its PDF file, which users' papers include.
        return [
            Exhibit("Effect of each factor", _forest_plot(effects, self._unit), INTERVALS),
            Exhibit(f"Effect of each factor: {self._unit}", table, note),
        ]

    def _learning_curves(self) -> list[Exhibit]:
        """The validation loss by epoch of every arm that trains a network."""
        arms = self._runs()
        curves = {name: _validation_losses(runs) for name, runs in arms.items()}
        curves = {name: seeds for name, seeds in curves.items() if seeds}
        if not curves:
            return []
        named = list(curves)[: len(COLOURS)]
        figure, axes = canvas.new_figure("epoch", "validation loss")
        coloured = list(arms) if len(arms) <= len(COLOURS) else named  # As in the other figures.
        styles = {name: canvas.line_style(coloured.index(name)) for name in named}
        for name, style in styles.items():
            for losses in curves[name]:
                x = canvas.along(axes, losses.index)
                dot = "." if len(losses) == 1 else ""
                axes.plot(x, losses.to_numpy(), marker=dot, alpha=0.85, **style)
        handles = [Line2D([], [], **style) for style in styles.values()]
        canvas.legend(axes, handles, named, self.table.heading)
        note = "A line for each seed's last fit. It ends where the training stopped."
        if len(curves) > len(named):
            note += f" These are the best {len(named)} of {len(curves):,} networks."
        return [Exhibit("Learning curves", figure, note)]

    def _curves(self) -> list[Exhibit]:
        """One figure for each of the target's curves, with a line an arm. Many have none."""
        target = self.standing.group.first.target
        curves = {
            name: [target.curves(run.predictions) for run in runs]
            for name, runs in self._runs().items()
        }
        curves = {name: seeds for name, seeds in curves.items() if all(seeds)}
        if not curves:
            return []
        notes = []
        if any(len(seeds) > 1 for seeds in curves.values()):
            notes.append("A curve is the mean of its seeds' curves.")
        if len(curves) > len(COLOURS):
            notes.append(
                f"The best {len(COLOURS)} of {len(curves):,} are named, and the others are grey."
            )
        exhibits = []
        of_first_run = next(iter(curves.values()))[0]
        for i, example in enumerate(of_first_run):
            chance = example.table["chance"]
            if example.title == PRECISION_RECALL and not self._asks_for_precision(chance.mean()):
                continue
            means = [
                np.mean([seed[i].table["model"] for seed in seeds], axis=0)
                for seeds in curves.values()
            ]
            table = pd.DataFrame(np.transpose(means), example.table.index, list(curves))
            figure = curve(pd.concat([table, chance], axis=1), example.unit, self.table.heading)
            exhibits.append(Exhibit(example.title, figure, " ".join([example.note, *notes])))
        return exhibits

    def _asks_for_precision(self, share: float) -> bool:
        """Whether a class is rare, given the `share` of one, or the user chose such a metric."""
        return min(share, 1 - share) < RARE or bool(OF_ONE_CLASS.intersection(self.options.metrics))


def _stamp(exhibits: Sequence[Exhibit], standings: Sequence[Standing]) -> None:
    arms = [arm for standing in standings for arm in standing.group.arms.values()]
    if lookahead := standings[0].group.first.lookahead:
        canvas.stamp(exhibits, text.mark(lookahead))
    elif not all(arm.checked for arm in arms):
        canvas.stamp(exhibits, "Includes forecasts not checked for look-ahead")
    elif all(map(voiding, arms)):
        canvas.stamp(exhibits, "Not a result: see the notes of the table")


def _validation_losses(runs: Sequence[Result]) -> list[pd.Series]:
    tables = [one.table for run in runs for one in run.stages if one.title == LEARNING_CURVE]
    return [table["validation loss"] for table in tables if "validation loss" in table]


def _over_values(points: pd.DataFrame, key: str, metric: str, heading: str) -> Figure:
    """`mean` ± `spread` over `value`, for each `line`. Values that multiply get a log axis."""
    figure, axes = canvas.new_figure(key, metric)
    lines = dict(list(points.sort_values("value").groupby("line")))
    for i, own in enumerate(lines.values()):
        style = canvas.line_style(i)
        low = own["mean"] - own["spread"]
        high = own["mean"] + own["spread"]
        axes.fill_between(own["value"], low, high, color=style["color"], alpha=0.2, linewidth=0)
        axes.plot(own["value"].to_numpy(), own["mean"].to_numpy(), marker="o", ms=3, **style)
    values = np.unique(points["value"])
    if 0 < 20 * values[0] <= values[-1] and np.median(values) < values[-1] / 3:
        axes.set_xscale("log")
        axes.minorticks_off()
    if len(values) <= 8:
        axes.set_xticks(values, [f"{value:g}" for value in values])
    if heading:
        canvas.legend(axes, axes.lines, lines, heading)
    return figure


def _changes_as_text(changes: pd.DataFrame) -> pd.DataFrame:
    cells = text.column(changes[["change", "low", "high"]].to_numpy().ravel(), tiny=False)
    rows = [
        (change, "cannot be told" if low == text.UNDEFINED else f"{low} to {high}")
        for change, low, high in np.reshape(cells, (-1, 3))
    ]
    return pd.DataFrame(rows, changes.index, ["change", "95% interval"])


def _forest_plot(changes: pd.DataFrame, unit: str, key: str = "") -> Figure:
    figure, axes = canvas.new_figure(y=key, height=canvas.height_for(len(changes)))
    y = np.arange(len(changes))
    axes.axvline(0, color=canvas.INK, linewidth=0.8)
    axes.hlines(y, changes["low"], changes["high"], color=COLOURS[0], linewidth=1.4)
    axes.plot(changes["change"].to_numpy(), y, "o", color=COLOURS[0], markersize=4)
    axes.locator_params(axis="x", nbins=4)
    axes.ticklabel_format(axis="x", scilimits=(-3, 4))
    axes.set_xlabel(canvas.plain(unit, 60), fontsize=canvas.FONT, loc="right", labelpad=14)
    canvas.name_ticks(axes, "y", changes.index)
    return figure
