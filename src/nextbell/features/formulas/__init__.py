"""Formulas such as `CSRank(Corr($close, $volume, 10))`, parsed and evaluated over a panel."""
