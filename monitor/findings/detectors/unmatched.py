"""`label_coverage` of the join: labels whose ids match no prediction."""

from collections.abc import Iterator

from monitor.findings.finding import Claim, Key
from monitor.findings.look import Look
from monitor.findings.scan import rule
from monitor.findings.share import LatestShare
from monitor.ledger.ledger import ARRIVAL_STEP
from monitor.tally.slices import Slice
from monitor.times import MINUTE

# A label may come before its prediction: by this much, or by twice the most that one has.
GRACE = 15 * MINUTE
ENOUGH = 100


def detect(look: Look) -> Iterator[Claim]:
    if not look.first_in(GRACE):
        return
    grace = min(max(GRACE, 2 * look.ledger.longest_lead), look.config.labels.horizon // 2)
    due = look.time if look.final else look.time - grace - ARRIVAL_STEP
    share = LatestShare(
        ((when, *counts) for when, counts in sorted(look.ledger.arrivals.items(), reverse=True)), due, ENOUGH
    )
    facts = share.facts(
        look,
        Key(look.version_name, "label_coverage", Slice(), "unmatched"),
        "the labels",
        "match no prediction",
        "check that both streams spell ids alike, and that the predictions were read",
    )
    yield from rule(look, "label_coverage", {(Slice(), "unmatched"): facts} if facts else {})
