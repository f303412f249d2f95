"""The points at which the experiments are run, and which others may be asked for."""

from collections.abc import Callable, Collection

from emotune.records.errors import OptionError

SEEDS = 3
FOLDS = 5
WIDTHS = (50, 100, 200, 300, 400)
FIGURES = (2, 3, 4, 5)
ALPHAS = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5)
ETAS = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5)
TRAINING_SHARE = 0.5

_SHARES = (lambda share: 0 <= share <= TRAINING_SHARE, "shares from 0 to 0.5, since half of the target is the test set")
_VALID: dict[str, tuple[Callable[[float], bool], str]] = {
    "seeds": (lambda count: 1 <= count <= 1000, "a number from 1 to 1000"),
    "widths": (lambda units: 1 <= units <= 8192, "numbers of units from 1 to 8192"),
    "figures": (lambda figure: figure in FIGURES, "some of 2, 3, 4 and 5"),
    "alphas": _SHARES,
    "etas": _SHARES,
}


def check_grids(seeds: int, **grids: Collection[float]) -> None:
    for name, values in {"seeds": [seeds], **grids}.items():
        holds, expected = _VALID[name]
        if not len(values) or not all(map(holds, values)):
            raise OptionError(f"Found {name} {', '.join(map(str, values)) or 'empty'}. Give {expected}.")
