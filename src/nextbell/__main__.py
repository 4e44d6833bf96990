"""`python -m nextbell`."""

import os
import sys

if __name__ == "__main__":
    # Python puts the current folder first on the import path. See `core.own_code` for why it goes.
    if sys.path[0] == os.getcwd():  # noqa: PTH109
        del sys.path[0]
    from nextbell.cli.main import console

    sys.exit(console())
