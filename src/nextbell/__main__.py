"""`python -m nextbell`."""

import sys

from nextbell.cli.main import console

if __name__ == "__main__":
    sys.exit(console())
