"""`nextbell train -sc`: completing overrides in a shell."""

import os
import re
from contextlib import suppress
from pathlib import Path

from hydra.errors import HydraException

from nextbell.core.errors import UserError
from nextbell.experiment.config.compose import Composer
from nextbell.experiment.config.hydra_internals import completions

# The shell appends some words to the command, which `true` swallows.
BASH = "complete -o nospace -o default -C 'nextbell train -sc query={}; true' nextbell"
SCRIPTS = {
    "install=bash": BASH.format("bash"),
    "install=zsh": f"autoload -U +X bashcompinit && bashcompinit\n{BASH.format('zsh')}",
    "uninstall=bash": "complete -r nextbell",
    "uninstall=zsh": "compdef -d nextbell",
}


def answer(words: list[str]) -> str:
    """The lines that install completion or, when the shell asks, those that it may offer."""
    request = words[0] if words else ""
    if request in SCRIPTS:
        return SCRIPTS[request]
    if not request.startswith("query="):
        raise UserError(f"-sc takes one of {', '.join(SCRIPTS)}.")
    line = os.environ.get("COMP_LINE", "")
    *typed, word = re.split(r"\s+", line[: int(os.environ.get("COMP_POINT", len(line)))])
    folder = re.search(r"\s(?:--config-dir|-cd)[= ](\S+)\s", line)
    offers: list[str] = []
    with suppress(HydraException, UserError):  # A line that is half typed may make no sense yet.
        if len(typed) > 1 and not word.startswith("-"):
            composer = Composer(folder and Path(folder[1]).expanduser())
            earlier = [one for one in typed if "=" in one and one[0] != "-" and "," not in one]
            offers = completions(composer.loader, composer.name, " ".join([*earlier, word]))
    # bash replaces only what follows the last equals sign.
    start = word.rfind("=") + 1 if request == "query=bash" else 0
    return "\n".join(offer[start:] for offer in offers)
