"""Feature sets, each of which gives one block of columns."""
