"""`nextbell reproduce PAPER`: the sweeps behind a paper's tables, beside the published figures."""

import argparse

from nextbell.api.reproduction import reproduce
from nextbell.cli.terminal import show_table
from nextbell.core.progress import notice
from nextbell.runs.report import reproduction as page
from nextbell.runs.report.sweep_page import cause, job_name


def run(args: argparse.Namespace) -> int:
    """Returns 1 if a job did not finish, and otherwise 0."""
    outcome = reproduce(args.paper, *args.overrides, seeds=args.seeds, out=args.out)

    for job in outcome.failed:
        notice(f"FAILED {job_name(job)}: {cause(job)}")
    if figures := outcome.figures:
        opening = [page.warning(figures), figures.lead(), page.heading(figures)]
        for paragraph in filter(None, opening):
            print(paragraph, end="\n\n")
        table = page.summary(figures)
        show_table(["", *table.columns], table.itertuples())
        for lines in (page.legend(figures), page.findings(figures)):
            print("", *(f"- {line}" for line in lines), sep="\n")
        print(f"\nSaved in {outcome.folder}")
    return int(bool(outcome.failed))
