"""The options of `dataset=`: where a run's bars come from, and how they are brought up to date."""
