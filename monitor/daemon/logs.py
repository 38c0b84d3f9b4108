"""The daemon's log: text or JSON on standard error, with each kind of message rate-limited."""

import json
import logging
import threading
from dataclasses import dataclass
from datetime import UTC, datetime

from monitor.config.settings import Log
from monitor.words import printable

BURST = 20
PERIOD_SECONDS = 60


def set_up_logs(config: Log) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Json() if config.format == "json" else _Text())
    handler.addFilter(RateLimit())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    logging.getLogger("monitor").setLevel(config.level.upper())
    # Both report every retry or skipped run. The daemon says what matters, once.
    logging.getLogger("kafka").setLevel(logging.WARNING if config.level == "debug" else logging.CRITICAL)
    logging.getLogger("apscheduler").setLevel(logging.ERROR)


@dataclass
class _Period:
    start: float
    seen: int = 0


class RateLimit(logging.Filter):
    """Lets each line of code log BURST times a period, and then says how many were left out."""

    def __init__(self) -> None:
        super().__init__()
        self._periods: dict[tuple[str, int], _Period] = {}
        self._lock = threading.Lock()

    def filter(self, record: logging.LogRecord) -> bool:
        origin = record.pathname, record.lineno
        with self._lock:
            period = self._periods.setdefault(origin, _Period(record.created))
            if not 0 <= record.created - period.start < PERIOD_SECONDS:
                record.suppressed = max(0, period.seen - BURST)
                period = self._periods[origin] = _Period(record.created)
            period.seen += 1
            return period.seen <= BURST


def _time(record: logging.LogRecord) -> str:
    return (
        datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    )


class _Text(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = f"{_time(record)} {record.levelname.lower():7} {printable(record.getMessage())}"
        if suppressed := getattr(record, "suppressed", 0):
            line += f" ({suppressed} like it were left out)"
        return f"{line}\n{self.formatException(record.exc_info)}" if record.exc_info else line


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": _time(record),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            "suppressed": getattr(record, "suppressed", None),
            "traceback": record.exc_info and self.formatException(record.exc_info),
        }
        return json.dumps({key: value for key, value in entry.items() if value})
