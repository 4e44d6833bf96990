"""`reproduce`: the sweeps behind a paper's tables, beside the published figures."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from nextbell.api.comparing import compare
from nextbell.api.job import Folder, composer_for
from nextbell.api.sweeps import launch
from nextbell.core.errors import UserError
from nextbell.core.progress import notice
from nextbell.experiment.config.compose import settle
from nextbell.experiment.config.overrides import key_of
from nextbell.runs.papers.paper import NOISE, Sweep, load_paper
from nextbell.runs.papers.reproduction import Reproduction, gather
from nextbell.runs.report.reproduction import write_reproduction
from nextbell.runs.store.folder import LEADERBOARD_FILES, REPRODUCTION_FILES, require_free
from nextbell.runs.store.records import Unfinished

OWN_KEYS = ("experiment", "dataset", "arm", "seed", "lookahead", "hydra.sweep.dir")


@dataclass(frozen=True)
class Reproduced:
    """What `reproduce` gave.

    Attributes:
        folder: Holds a sweep for each reading and market, and the summary's files.
        figures: Ours beside the published ones, in its `cells`; None if no reading finished.
        failed: The jobs that this call started and that did not finish.
    """

    folder: Path
    figures: Reproduction | None
    failed: Sequence[Unfinished]


def reproduce(name: str, *overrides: str, seeds: int = 3, out: Folder | None = None) -> Reproduced:
    """Run each reading of a paper on each of its markets, and the closest one on random walks.

    Args:
        name: The paper's, such as `plstm_tal`.
        overrides: For every job, such as `"hydra/launcher=local"`.
        seeds: How many seeds each configuration gets.
        out: The folder; by default `multirun_outputs/reproduce_NAME`. Finished jobs in it are kept.

    Returns:
        The `folder`, our `figures` beside the published ones, and the jobs that `failed`.

    Example:
        A reproduction downloads prices and takes minutes or hours.

        >>> nextbell.reproduce("covid_ann", seeds=1).figures.cells  # doctest: +SKIP
    """
    paper = load_paper(name)
    folder = Path(out).expanduser() if out else Path("multirun_outputs", f"reproduce_{paper.name}")
    if seeds < 1:
        raise UserError("--seeds must be 1 or more.")
    taken = [key for key in map(key_of, overrides) if key in OWN_KEYS]
    if taken:
        raise UserError(f"reproduce sets {taken[0]} itself. Leave it out.")
    sweeps = paper.sweeps(overrides)
    settle(composer_for().compose(sweeps[0].overrides))
    require_free(folder, REPRODUCTION_FILES, "--out")
    for reading in (*paper.readings, NOISE):
        require_free(folder / reading, LEADERBOARD_FILES, "--out")
    failed = [job for sweep in sweeps for job in run_sweep(sweep, folder, seeds)]
    readings = list(paper.readings)
    best = gather(paper, sweeps, folder, seeds).best()
    if best:
        sweeps.append(paper.on_noise(best, overrides))
        failed += run_sweep(sweeps[-1], folder, seeds)
        readings.append(NOISE)

    for reading in readings:
        compare(folder / reading).save(folder / reading)
    if not best:
        return Reproduced(folder, None, failed)
    figures = gather(paper, sweeps, folder, seeds)
    write_reproduction(figures, folder)
    return Reproduced(folder, figures, failed)


def run_sweep(sweep: Sweep, out: Path, seeds: int) -> Sequence[Unfinished]:
    """Run the jobs of one sweep that the folder `out` lacks, and return those that failed."""
    notice(f"Sweep {sweep.folder}")
    grid = [f"arm={','.join(sweep.arms)}", f"seed=range({sweep.seeds(seeds)})"]
    try:
        launched = launch(
            [*sweep.overrides, *grid, f"hydra.sweep.dir={out / sweep.folder}"], composer_for()
        )
    except KeyboardInterrupt as interrupt:
        interrupt.__notes__ = ["Any job that has finished is kept. To go on, repeat the command."]
        raise
    if launched.cut_short:
        raise UserError(launched.cut_short)
    return launched.failed
