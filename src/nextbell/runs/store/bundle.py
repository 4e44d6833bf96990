"""A fitted forecaster with its data and configuration, in files that hold no code."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from threadpoolctl import threadpool_limits

from nextbell import __version__
from nextbell.core.class_names import TARGET, nodes, with_keys, with_paths
from nextbell.core.errors import UserError
from nextbell.core.own_code import find_own_code
from nextbell.core.progress import notice
from nextbell.core.source_code import library_versions
from nextbell.data.rows import Rows
from nextbell.data.side import Source
from nextbell.data.universe import Universe
from nextbell.experiment.config.build import build_setup
from nextbell.experiment.config.compose import Config
from nextbell.experiment.result import Result
from nextbell.experiment.setup import Setup
from nextbell.forecaster.chain import Forecaster
from nextbell.runs.store import data_folders, markets, migrations, portable, trust
from nextbell.runs.store.documents import FORMAT, from_fields, read_json, write_json
from nextbell.runs.store.folder import reading, replacing
from nextbell.runs.store.identity import Identity
from nextbell.runs.store.migrations.format_1 import REPLACED_BUNDLE
from nextbell.runs.store.migrations.stored import StoredBundle
from nextbell.runs.store.state import State
from nextbell.tuning.keys import PLAIN, entries, settings, space_of

FOLDER = "bundle"
ABOUT = "bundle.json"
STATE = "state.npz"
SIGNALS = "signals.parquet"


@dataclass(frozen=True)
class Tested:
    """What the run that made a bundle found.

    Attributes:
        verdict: The run's verdict, in words.
        skill: Whether it showed skill.
        start: Its first test date, in ISO form.
    """

    verdict: str
    skill: bool
    start: str


@dataclass(frozen=True)
class Bundle:
    """All that `predict` needs of a run.

    Attributes:
        config: The run's configuration.
        setup: Its objects, with the data that the bundle holds as `universe`.
        fitted: The forecaster, fitted on all of that data.
        tested: What the run's test found.
        identity: Whose its logged forecasts are. A migration of `config` leaves it as it was.
        notices: What is said whenever the bundle is opened.
        tuned: The values that a search chose for `fitted`.
        signals: What the test's backtest traded, by `date`. A policy learns from those.
    """

    config: Config
    setup: Setup
    fitted: Forecaster
    tested: Tested
    identity: Identity
    notices: tuple[str, ...] = ()
    tuned: dict[str, Any] = field(default_factory=dict)
    signals: pd.DataFrame | None = None

    def sources(self) -> dict[str, Source]:
        """The side data that it reads, or may read after a refit."""
        tuner = self.setup.tuner
        chains = [self.fitted] if tuner.independent_folds else tuner.candidates(self.fitted)
        return {name: source for chain in chains for name, source in chain.sources().items()}

    def refitted(self, past: Universe) -> "Bundle":
        """Fitted as a fold that begins at the last bar of `past` would be."""
        rows = self.setup.split.train_rows(len(past) - 1)
        tuner = clone(self.setup.tuner)
        with threadpool_limits(1, "blas"):
            fitted = tuner.refit(self.fitted, past, rows)
        tuned = self.tuned
        if tuner.searches:
            tuned = tuner.searches[-1].best.values
        return replace(self, setup=replace(self.setup, universe=past), fitted=fitted, tuned=tuned)


def trained(setup: Setup, result: Result) -> Bundle:
    """The run's forecaster as fitted on all its data: `result.final`, or else a refit."""
    fitted = result.final or result.fitted
    assert fitted
    universe = setup.universe
    first = universe.dates[setup.split.test_rows(universe)[0]]
    tested = Tested(result.scores.verdict, result.scores.skill, first.isoformat())
    everything = replace(universe.known_at(universe.issues[-1]))  # Without the run's features.
    config = portable.anchored(result.origin.config)
    if config["data_dir"]:
        data_folders.remember(Path(config["data_dir"]))
    bundle = Bundle(
        config=config,
        setup=replace(setup, universe=everything),
        fitted=fitted,
        tested=tested,
        identity=Identity.of(config),
        tuned=result.tuned,
        signals=result.signals,
    )
    if result.final:
        return bundle
    return bundle.refitted(everything)


def exists(run_dir: Path) -> bool:
    """Whether the run in `run_dir` has a bundle."""
    with reading(run_dir):
        return (run_dir / FOLDER / ABOUT).exists()


def save(bundle: Bundle, run_dir: Path) -> None:
    """Replace the bundle of the run in `run_dir`, and nothing else."""
    with replacing(run_dir, stale=f"{FOLDER}/*") as staged:
        write(bundle, staged)


def write(bundle: Bundle, staged: Path) -> None:
    """Write `bundle/` into an empty folder, such as the one that `replacing` yields."""
    universe = bundle.setup.universe
    folder = staged / FOLDER
    folder.mkdir()
    outputs = _last_outputs(bundle.fitted, universe)
    state = _state(bundle.fitted, universe, outputs)
    if state:
        (folder / STATE).write_bytes(state)
    if bundle.signals is not None:
        bundle.signals.to_parquet(folder / SIGNALS, index=False)
    about = {
        "format": FORMAT,
        "nextbell": __version__,
        "libraries": library_versions(),
        "tested": asdict(bundle.tested),
        "identity": asdict(bundle.identity),
        "notices": bundle.notices,
        **markets.write(universe, folder),
        "tuned": bundle.tuned,
        "state_saved": bool(state),
        "last_outputs": outputs.tolist(),
        "config": with_keys(bundle.config),
    }
    write_json(folder / ABOUT, about)


def load(
    run_dir: Path,
    trusted: Sequence[str] = (),
    cache_dir: Path | None = None,
    keep_refit: bool = True,
) -> Bundle:
    """Open a run's bundle. None of its code is run, and nothing that `trust` refuses is imported.

    If its fitted state cannot be used here, it is refitted from its own data.

    Args:
        run_dir: The run's folder, or the bundle's own.
        trusted: The modules, URLs, tickers and models that the user allows beyond the defaults.
        cache_dir: The cache that its stages use; the default one if None.
        keep_refit: Whether such a refit replaces the bundle, so that it is done only once.
    """
    if run_dir.name == FOLDER and (run_dir / ABOUT).is_file():
        run_dir = run_dir.parent
    if trusted:
        find_own_code(Path.cwd())
    with reading(run_dir):
        places = [run_dir / FOLDER, run_dir / REPLACED_BUNDLE, run_dir]
        folder = next((place for place in places if (place / ABOUT).is_file()), None)
        if not folder:
            raise UserError(
                f"{run_dir} holds no bundle. Give the folder of a run; a sweep's jobs need "
                "bundle=true."
            )
        stored, bundle = _unfitted(folder, trusted, cache_dir)
        for text in bundle.notices:
            notice(text)
        try:
            return replace(bundle, fitted=_fitted(bundle, stored, trusted))
        except trust.Untrusted:
            raise
        except Exception as error:  # Each library fails in its own way on state it cannot read.
            notice(
                f"The fitted state cannot be read here ({_cause(error)}). "
                "Refitting from the bundle's data."
            )
        bundle = bundle.refitted(bundle.setup.universe)
        if keep_refit and stored.about.get("state_saved", True):
            try:
                save(bundle, run_dir)
            except (OSError, UserError) as error:
                notice(f"The refit cannot be kept ({_cause(error)}), so it will be repeated.")
        return bundle


def _unfitted(
    folder: Path, trusted: Sequence[str], cache_dir: Path | None
) -> tuple[StoredBundle, Bundle]:
    """The bundle's files in today's format, and the bundle with a forecaster yet to be restored."""
    try:
        files = [path for path in folder.iterdir() if path.suffix in (".parquet", ".npz", ".skops")]
        stored = StoredBundle(read_json(folder / ABOUT), {f.name: f.read_bytes() for f in files})
        for migration in migrations.since(stored.about["format"]):
            migration.bundle(stored)
        about = stored.about
        config = portable.completed(with_paths(about["config"]))
        trust.check_config(config, trusted)
        for stages, params in _tuned_values(config, about["tuned"]):
            trust.check_tuned(config | stages, params.items(), trusted)
        here = portable.on_any_device(config) | {"cache_dir": cache_dir, "data_dir": None}
        setup = build_setup(here, markets.read(about, stored.files))
        forecaster = setup.tuner.configured(setup.forecaster, about["tuned"])
        signals = None
        if stored.files.get(SIGNALS):
            signals = pd.read_parquet(BytesIO(stored.files[SIGNALS]))
        return stored, Bundle(
            config=config,
            setup=setup,
            fitted=forecaster,
            tested=from_fields(Tested, about["tested"]),
            identity=from_fields(Identity, about["identity"]),
            notices=tuple(about.get("notices", ())),
            tuned=about["tuned"],
            signals=signals,
        )
    except UserError:
        raise
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise UserError(
            f"The bundle {folder} is damaged ({_cause(error)}). Train again."
        ) from error


def _tuned_values(config: Config, tuned: dict[str, Any]) -> Iterator[tuple[Config, Config]]:
    """The stages and the parameters that tuning has set, and each that a later search may set."""
    variants = config["tuner"].get("variants") or [PLAIN]
    yield settings(variants, tuned)
    for variant in variants:
        for key, values in entries(space_of(config)).items():
            # A range gives numbers, for which 0 stands.
            for value in values if isinstance(values, list) else [0]:
                yield settings([variant], {key: value} | variant["options"])


def _fitted(bundle: Bundle, stored: StoredBundle, trusted: Sequence[str]) -> Forecaster:
    """The stored forecaster. If other versions saved it, it must repeat its last forecast."""
    about = stored.about
    steps = migrations.since(about["format"])
    state = steps[0].read_state(stored) if steps else State.from_bytes(stored.files[STATE])
    for migration in steps:
        migration.state(state)
    state.tree = portable.on_any_device(with_paths(state.tree))
    trust.check_state(state, trusted)
    fitted = _restored(bundle.fitted, state)
    for migration in steps:
        if migration.restored:
            migration.restored(fitted, bundle.setup.universe)
    if steps or (about["nextbell"], about["libraries"]) != (__version__, library_versions()):
        _require_same(fitted, bundle.setup.universe, about["last_outputs"])
    return fitted


def _restored(forecaster: Forecaster, state: State) -> Forecaster:
    """The state gives only what was fitted. The forecaster's parameters are the configuration's."""
    fitted = forecaster.fresh()
    inputs = fitted.input_chain()
    learned = _learned(state.value())
    vars(inputs).update({key: learned.pop(key) for key in _learned(vars(inputs)) if key in learned})
    fitted.__dict__.update(learned, inputs_=inputs, seconds_=inputs.seconds)
    return fitted.using(forecaster.cache)


def _state(fitted: Forecaster, universe: Universe, outputs: np.ndarray) -> bytes | None:
    """None for a user's stage whose state does not survive the format. `load` then refits it."""
    try:
        learned = _learned(fitted.__dict__)
        state = State.of(_learned(vars(learned.pop("inputs_"))) | learned)
        packages = {node[TARGET].partition(".")[0] for node in nodes(state.tree) if TARGET in node}
        if state.foreign or packages - {"nextbell", "sklearn"}:
            _require_same(_restored(fitted, state), universe, outputs)
        return state.to_bytes()
    except Exception as error:
        notice(f"The fitted state cannot be saved ({_cause(error)}), so predict will refit.")
        return None


def _learned(attributes: dict[str, Any]) -> dict[str, Any]:
    """The fitted attributes, whose names end in an underscore as in scikit-learn."""
    return {key: value for key, value in attributes.items() if key[0] != "_" and key[-1] == "_"}


def _cause(error: Exception) -> str:
    return f"{type(error).__name__}: {error}".splitlines()[0][:200]


def _last_outputs(fitted: Forecaster, universe: Universe) -> np.ndarray:
    return fitted.outputs(Rows.on(universe, np.array([len(universe) - 1])))


def _require_same(fitted: Forecaster, universe: Universe, outputs: Any) -> None:
    slack = 1e-7 + 1e-4 * np.std(outputs, axis=0)  # Many stocks are forecast in single precision.
    if not np.allclose(_last_outputs(fitted, universe), outputs, rtol=1e-5, atol=slack):
        raise ValueError("it no longer gives the forecast that it gave when it was saved")
