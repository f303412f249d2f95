"""Bringing the warnings of another process to the user."""

import logging
import threading
from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

T = TypeVar("T")
_log = logging.getLogger(__name__)


class Relayed(NamedTuple, Generic[T]):
    value: T
    warnings: list[str]

    def unwrap(self) -> T:
        for warning in self.warnings:
            _log.warning("%s", warning)
        return self.value


class _Collector(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.thread = threading.get_ident()
        self.messages: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self.thread:
            self.messages.append(record.getMessage())


def relayed(work: Callable[[], T]) -> Relayed[T]:
    """The work's result, and what it logged in this thread."""
    collector, logger = _Collector(), logging.getLogger("emotune")
    logger.addHandler(collector)
    try:
        return Relayed(work(), collector.messages)
    finally:
        logger.removeHandler(collector)
