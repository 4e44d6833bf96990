"""`python train.py OVERRIDES` is `nextbell train OVERRIDES`."""

import sys

from nextbell.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
