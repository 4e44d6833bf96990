"""What is kept on disk: run folders, bundles, trust and migrations.

A run's folder holds its `records` (forecasts, scores and figures) and, for live forecasts, its
`bundle` (the fitted forecaster with its data). Every write goes through `folder.replacing`. Opening
a bundle runs none of its code (`trust`), and `migrations` knows all about earlier formats.
"""
