import json
import logging

import pytest

from monitor.config.settings import Log
from monitor.daemon.daemon import _log_finding
from monitor.daemon.logs import BURST, PERIOD_SECONDS, set_up_logs

log = logging.getLogger("monitor.test")


@pytest.fixture(autouse=True)
def own_handlers(monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])
    yield
    logging.captureWarnings(False)
    for name in ("monitor", "kafka", "apscheduler"):
        logging.getLogger(name).setLevel(logging.NOTSET)


def test_a_message_stays_on_one_line(capsys):
    set_up_logs(Log())
    log.info("group %s", "a\nb\x1b")
    log.debug("hidden")
    assert capsys.readouterr().err.endswith("Z info    group a\\nb\\x1b\n")


def test_a_flood_is_cut_short_and_counted(capsys):
    set_up_logs(Log(format="json"))
    for time in [0] * 100 + [PERIOD_SECONDS]:
        record = log.makeRecord(log.name, logging.WARNING, "file", 1, "again", (), None)
        record.created = time
        log.handle(record)
    log.error("another")
    lines = [json.loads(line) for line in capsys.readouterr().err.splitlines()]
    assert [line["message"] for line in lines] == ["again"] * (BURST + 1) + ["another"]
    assert lines[-2]["suppressed"] == 100 - BURST


def test_a_closed_finding_says_why(capsys):
    set_up_logs(Log())
    entry = {"kind": "feature_drift", "time": "noon", "message": "Income drifted."}
    _log_finding("m", entry | {"state": "opened"})
    _log_finding("m", entry | {"state": "closed", "reason": "the reference was replaced"})
    opened, closed = capsys.readouterr().err.splitlines()
    assert opened.endswith("m: feature_drift opened at noon: Income drifted.")
    assert closed.endswith("closed at noon (the reference was replaced): Income drifted.")
