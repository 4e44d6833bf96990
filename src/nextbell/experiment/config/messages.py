"""Hydra's and OmegaConf's errors, as one message for the user."""

import difflib
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import yaml
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException

from nextbell.core.errors import UserError


@contextmanager
def as_user_errors() -> Iterator[None]:
    """Raise a `UserError` for any mistake that Hydra or OmegaConf finds in the block."""
    try:
        yield
    except MissingMandatoryValue as error:
        raise UserError(f"{error.full_key} needs a value. Add {error.full_key}=...") from error
    except MissingConfigException as error:
        group, _, name = str(error.missing_cfg_file).rpartition("/")
        known = f" Use one of: {', '.join(error.options)}." if error.options else ""
        raise UserError(f"{group}={name} is not known.{known}") from error
    except OverrideParseException as error:
        raise UserError(
            f"{error.override} cannot be read as an override: {str(error).splitlines()[0]}. "
            "Write KEY=VALUE, with a list as [a,b] and a table as {a:1,b:2}."
        ) from error
    except UserError:
        raise
    # Hydra raises a ValueError for a group's option that is not a name, such as model=5.
    except (HydraException, OmegaConfBaseException, yaml.YAMLError, ValueError) as error:
        raise UserError(_explain(error)) from error


def unknown_key(key: str, options: Sequence[str] = (), known: Iterable[str] = ()) -> str:
    """The message for an override of a key that the configuration lacks.

    Args:
        key: The override's.
        options: Those in which it was looked for, such as `model=svm`.
        known: The keys that there are.
    """
    chosen = f", which has {' or '.join(options)}" if options else ""
    close = difflib.get_close_matches(key, list(known), n=1, cutoff=0.85)
    guess = f" Did you mean {close[0]}?" if close else ""
    return (
        f"{key} is not a key of this configuration{chosen}.{guess} "
        "`nextbell train --cfg job` lists the keys. To add a parameter that a stage takes, "
        f"write +{key}=..."
    )


def _explain(error: BaseException) -> str:
    text = str(error).split("Config search path")[0].split("\n    full_key")[0].strip()
    if unknown := re.match(r"Could not override '(.+?)'\.\nTo append to your config", text):
        return unknown_key(unknown[1])
    if "'target.about.estimator'" in text:
        return (
            "This model comes as a classifier and as a regressor, and the target's YAML file must "
            "say which it needs. Add `about: {estimator: Regressor}`, or Classifier for classes."
        )
    if several := re.match(r"(?:Ambiguous value for argument|Sweep parameters) '(.+)'", text):
        return (
            f"{several[1]} gives several values. To run each, add -m (in Python, call "
            "nextbell.sweep). Write a list as [a,b]. If it is one file's name, there is no such "
            "file."
        )
    if isinstance(error, HydraException) and error.__cause__ and str(error.__cause__) not in text:
        text += f": {str(error.__cause__).splitlines()[0]}"
    return " ".join(text.split())
