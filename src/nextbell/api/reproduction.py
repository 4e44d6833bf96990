"""`reproduce`: the sweeps behind a paper's tables, beside the published figures."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from nextbell.api.comparing import compare
from nextbell.api.request import Folder, composer_for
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
    """
    paper = load_paper(name)
    folder = Path(out).expanduser() if out else Path("multirun_outputs", f"reproduce_{paper.name}")
    if seeds < 1:
        raise UserError("--seeds must be 1 or more.")
    if taken := [key for key in map(key_of, overrides) if key in OWN_KEYS]:
        raise UserError(f"reproduce sets {taken[0]} itself. Leave it out.")
    sweeps = paper.sweeps(overrides)
    settle(composer_for().compose(sweeps[0].overrides))
    require_free(folder, REPRODUCTION_FILES, "--out")
    for reading in (*paper.readings, NOISE):
        require_free(folder / reading, LEADERBOARD_FILES, "--out")
    attempts = [run_sweep(sweep, folder, seeds) for sweep in sweeps]
    readings = list(paper.readings)
    if best := gather(paper, sweeps, folder, seeds).best():
        sweeps.append(paper.on_noise(best, overrides))
        attempts.append(run_sweep(sweeps[-1], folder, seeds))
        readings.append(NOISE)

    failed = []
    for reading in readings:
        comparison = compare(folder / reading)
        comparison.save(folder / reading)
        failed += [job for job in comparison.unfinished if job.attempt in attempts]
    figures = gather(paper, sweeps, folder, seeds) if best else None
    if figures:
        write_reproduction(figures, folder)
    return Reproduced(folder, figures, failed)


def run_sweep(sweep: Sweep, out: Path, seeds: int) -> str:
    """Run the unfinished jobs of one sweep, within the folder `out`. Returns the attempt's name."""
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
    return launched.attempt
