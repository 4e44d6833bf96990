"""Formulas such as `CSRank(Corr($close, $volume, 10))`, parsed and evaluated over a panel.

Public names:

- `parser.parse`, `parser.Formula`: from text to steps. No text is ever run as Python.
- `operators`: what a formula may call.
- `spellings`: the names of Alpha101 and GTJA191, written in those operators.
- `panel.Fields`: what a `$name` stands for.
- `evaluation.Program`: formulas into tables by sample.
"""
