"""Feature sets, each of which gives the model one block of input columns."""
