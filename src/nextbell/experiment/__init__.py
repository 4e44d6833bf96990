"""The loop, its configuration, and what it leaves on disk."""
