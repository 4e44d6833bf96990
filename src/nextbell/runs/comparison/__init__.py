"""Comparing runs with each other, and judging forecasts that another tool made.

Runs that differ only in their seeds are an *arm* (`arms`). Arms that forecast the same outcomes are
a *comparison group* (`groups`), which files call a `panel`. Each group gets a *standing*
(`leaderboard`): its scores, tests and verdict. `columns` declares the leaderboard's columns.
"""
