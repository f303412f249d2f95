"""Results as pandas DataFrames."""

from typing import Any

from emotune.dataset import Features
from emotune.formats.manifest import manifest_rows
from emotune.records.clips import Corpus
from emotune.records.errors import MissingExtraError


def to_frame(result: Any) -> Any:
    """A DataFrame with the rows that the command would write.

    `result` is a list or stream of predictions, such as a timeline, or the result of `summary`, `compare`, `evaluate`
    or `extract_features`, or a corpus.
    """
    try:
        import pandas
    except ImportError:
        raise MissingExtraError("to_frame needs pandas. Install it with: pip install pandas") from None

    if isinstance(result, Features):
        described = pandas.DataFrame(manifest_rows(result.clips)).assign(status=result.statuses)
        return described.join(pandas.DataFrame(result.values, columns=list(result.columns)))
    if isinstance(result, Corpus):
        return pandas.DataFrame(manifest_rows(result.clips))
    return pandas.DataFrame(result.rows if hasattr(result, "rows") else [each.row() for each in result])
