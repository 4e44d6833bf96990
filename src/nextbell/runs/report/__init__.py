"""Results for people to read: figures, HTML pages and tables for a paper.

Each command's page has a module that fills in its template. The leaderboard's columns are declared
in `comparison/columns.py`.
"""

from nextbell.core.own_code import ignore_matplotlibrc

ignore_matplotlibrc()
