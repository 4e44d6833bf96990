"""Feature selectors and extractors."""
