"""Results for people to read: figures, HTML pages and tables for a paper."""

from nextbell.core.own_code import ignore_matplotlibrc

ignore_matplotlibrc()
