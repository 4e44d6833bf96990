"""Which rows are tested, and whether their forecasts show skill."""
