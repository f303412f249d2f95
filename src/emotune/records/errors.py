"""The one family of errors. Each message says where, what was found and what to do."""

import importlib.util
from collections.abc import Callable, Mapping

# Is told of a problem that was worked around.
Warn = Callable[[str], None]


class EmotuneError(Exception):
    """A problem that the user can put right."""


class AudioError(EmotuneError):
    """A recording is missing or cannot be decoded."""


class CorpusError(EmotuneError, ValueError):
    """A manifest, folder or set of labels cannot be used."""


class ModelError(EmotuneError):
    """A model file or an encoder cannot be loaded."""


class OptionError(EmotuneError, ValueError):
    """An option has a value that does not exist or does not fit the others."""


class MissingExtraError(EmotuneError, ImportError):
    """An optional dependency is not installed."""


def choose[T](kind: str, name: str, table: Mapping[str, T]) -> T:
    """Look a name up, or list the valid ones."""
    if name not in table:
        raise OptionError(f"Unknown {kind} {name!r}. Choose one of: {', '.join(table)}.")
    return table[name]


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    """Stop with the install command unless all the modules of an extra can be imported."""
    missing = [module for module in modules if importlib.util.find_spec(module) is None]
    if missing:
        raise MissingExtraError(
            f"{purpose} needs {' and '.join(missing)}, from the {extra!r} extra. "
            f'In the emotune checkout, run: pip install ".[{extra}]"'
        )
