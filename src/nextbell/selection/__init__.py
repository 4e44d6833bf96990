"""Feature selectors, which turn many input columns into few before the model reads them."""
