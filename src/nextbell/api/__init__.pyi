# The modules that are slow to import. `__init__.py` reads this file.
from . import auditing as auditing
from . import comparing as comparing
from . import folders as folders
from . import frames as frames
from . import grid as grid
from . import pages as pages
from . import runs as runs
from . import trials as trials
