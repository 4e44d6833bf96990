"""Results for people to read: figures, HTML pages and tables for a paper.

Public names:

- `run_page.write_run_page`, `sweep_page.write_sweep`, `summary.write_report`,
  `reproduction.write_reproduction`: the files of a run, a sweep, many folders, and a paper.
- `answer.answer`: a run's result in plain words.
- `paper_formats.as_latex`, `paper_formats.as_markdown`, `paper_formats.as_csv`: the table for a
  paper.
- `pdf.write_figures`: figures as PDF files.
- `diagnostics.draw`, `canvas.Exhibit`, `canvas.new_figure`: figures in one style.
"""

from nextbell.core.own_code import ignore_matplotlibrc

ignore_matplotlibrc()
