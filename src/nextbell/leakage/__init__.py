"""Look-ahead: the switches that cause it on purpose, and the checks that find it.

Public names:

- `switches.rewrite`: a run's objects as `lookahead=[...]` changes them.
- `run_checks.provenance`: the quick checks that every run makes.
- `audit.audit`, `audit.Audit`, `audit.Leak`: the thorough test, stage by stage.
"""
