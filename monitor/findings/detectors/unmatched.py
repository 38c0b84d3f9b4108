"""`label_coverage` of the join: labels whose ids match no prediction."""

from collections.abc import Iterator

from monitor.findings.finding import Claim, Key
from monitor.findings.look import Look
from monitor.findings.scan import rule
from monitor.findings.share import LatestShare
from monitor.ledger.ledger import ARRIVAL_STEP, LEADS
from monitor.tally.slices import Slice
from monitor.times import END_OF_TIME

ENOUGH = 100


def detect(look: Look) -> Iterator[Claim]:
    if not look.first_in(LEADS[0]):
        return
    arrivals, now = look.ledger.arrivals, END_OF_TIME if look.final else look.time - ARRIVAL_STEP
    # A label may come before its prediction: by a little, or by twice the most that one has.
    leads = [
        lead
        for when, counts in arrivals.items()
        if when < now
        for lead in counts
        if counts[lead] and when + lead < now
    ]
    grace = min(
        2 * lead if (lead := max(leads, default=0)) > LEADS[0] else LEADS[0], look.config.labels.horizon
    )
    latest = (
        (
            when,
            sum(counts.values()),
            sum(n for lead, n in counts.items() if lead > grace and when + lead >= now),
        )
        for when, counts in sorted(arrivals.items(), reverse=True)
        if when <= now - grace  # a replay has read far ahead
    )
    share = LatestShare(latest, now - grace, ENOUGH)
    facts = share.facts(
        look,
        Key(look.version_name, "label_coverage", Slice(), "unmatched"),
        "the labels",
        "match no prediction",
        "check that both streams spell ids alike, and that the predictions were read",
    )
    yield from rule(look, "label_coverage", {(Slice(), "unmatched"): facts} if facts else {})
