"""The one torch trainer."""
