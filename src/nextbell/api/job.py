"""One job, from its configuration to its result."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from nextbell.api.folders import require_run_folder
from nextbell.api.request import Request
from nextbell.api.runs import Run, tested
from nextbell.core.findings import Code, Finding, Severity
from nextbell.core.fingerprint import fingerprint
from nextbell.core.progress import notice
from nextbell.data.universe import Universe
from nextbell.experiment.config.build import build_setup, origin_of
from nextbell.experiment.config.compose import Config
from nextbell.experiment.config.instantiate import build
from nextbell.experiment.result import Origin, Result
from nextbell.experiment.run import code_digest, data_digest, evaluate, source_digests
from nextbell.experiment.setup import Setup
from nextbell.experiment.trackers import Wandb

SMOKE = Finding(
    "budget=smoke: every stage ran at a tiny size, to see that the configuration works. "
    "The scores mean nothing.",
    Code.SMOKE_TEST,
    Severity.VOID,
)


@dataclass(frozen=True)
class Job:
    """A run that is ready to start: its data is read, and its stages are built.

    Attributes:
        request: What was asked for.
        config: Its plain values.
        setup: The objects that they describe.
        origin: What identifies the run, and will be stored with it.
        tracker: Where the result is logged, besides its folder.
    """

    request: Request
    config: Config
    setup: Setup
    origin: Origin
    tracker: Wandb | None

    @classmethod
    def of(cls, request: Request, config: Config, universe: Universe) -> Self:
        """Build the stages of a request, from its settled configuration and its dataset's bars."""
        setup = build_setup(config, universe)
        origin = origin_of(request.cfg, config, fingerprint(setup, evaluate))
        origin = replace(
            origin,
            data=data_digest(setup.universe),
            code=code_digest(setup),
            sources=origin.sources | source_digests(setup),
        )
        return cls(request, config, setup, origin, build(config, "tracker"))

    def wants(self, key: str, by_default: bool) -> bool:
        """Whether the key `report` or `bundle` asks for its output."""
        return by_default if self.config[key] == "auto" else bool(self.config[key])

    def run(self, with_bundle: bool, shares_fits: bool = False) -> Run:
        """Test the forecaster and, `with_bundle`, fit it on all the data for live forecasts.

        With `shares_fits`, jobs that differ only in how they trade fit the model once.
        """
        smoke = self.origin.choices.get("budget") == "smoke"
        shared = self.setup.forecaster.cache if shares_fits else None
        run = tested(self.setup, self.origin, with_bundle, self.config["workers"], shared)
        return replace(
            run,
            warnings=(SMOKE, *run.warnings) if smoke else run.warnings,
            extra_files=self.request.stored_files(),
            with_page=self.wants("report", by_default=True),
        )

    def kept(self, earlier: Result) -> Run:
        """An earlier run with this job's fingerprint, as this job would save it."""
        page, files = self.wants("report", by_default=True), self.request.stored_files()
        return Run.of(earlier, origin=self.origin, extra_files=files, with_page=page)

    def run_alone(self, folder: Path | None = None) -> Run:
        """`run`, as a command's one run. A `folder` that it could not be saved in is refused."""
        if folder:
            require_run_folder(folder, self.request, self.config)
        if self.setup.lookahead:
            notice(f"Running with lookahead=[{','.join(self.setup.lookahead)}].")
        return self.run(with_bundle=self.wants("bundle", by_default=True))

    def track(self, run: Run, folder: Path, group: str | None = None) -> None:
        """Log a saved run with the tracker, if there is one."""
        if self.tracker:
            self.tracker.log(run, run.figures(), folder, group)
