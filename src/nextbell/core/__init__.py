"""What every package shares: stage contracts, the cache and errors."""
