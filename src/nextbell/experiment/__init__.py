"""The one loop that trains and tests every configuration, with its setup and its result."""
