"""`python -m nextbell`."""

import sys

from nextbell.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
