# The modules that are slow to import. `__init__.py` reads this file.
from . import completion as completion
from . import report as report
from . import terminal as terminal
