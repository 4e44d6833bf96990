"""`nextbell cache`: show or clear the cache of stage results."""

import argparse

from nextbell.core.cache import Cache, size_limit


def run(args: argparse.Namespace) -> int:
    """Print the size of each stage's results, or remove them all."""
    cache = Cache(args.cache_dir)
    usage = cache.usage()
    total = f"{sum(size for _, size in usage.values()) / 1e6:,.1f} MB"
    if args.action == "clear":
        cache.clear()
        print(f"Removed {total} from {cache.root}")
        return 0
    print(f"{total} in {cache.root}, of at most {size_limit() / 1e9:,g} GB")
    for stage, (files, size) in usage.items():
        print(f"  {stage:<20}{files:>8,} files{size / 1e6:>10,.1f} MB")
    return 0
