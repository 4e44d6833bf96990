"""What every package shares: contracts, the cache and errors. It imports no other package."""
