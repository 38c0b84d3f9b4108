"""`label_coverage` of a group: its predictions get labels less often than others with the same decisions."""

from collections.abc import Iterator

import numpy as np

from monitor.arrays import Floats, ratio
from monitor.findings.evidence import compare_proportions, discounted
from monitor.findings.finding import Claim, Facts
from monitor.findings.look import SLOW, Look
from monitor.findings.maturity import COMPLETE, cohorts, final_age
from monitor.findings.scan import Spot, rule, scan
from monitor.findings.wording import Contrast, percent
from monitor.stats.rates import Proportions
from monitor.tally.sheets.delays import cohort_classes
from monitor.words import UNKNOWN


def detect(look: Look) -> Iterator[Claim]:
    # With a default label, how many are reported is a fact about the outcomes.
    if look.config.labels.default:
        yield from rule(look, "label_coverage", {})
        return
    if not look.first_in(SLOW) or not look.recent_delays.any():
        return
    spans, _ = cohorts(look, [final_age(look)])
    if not len(spans):
        return
    groups, classes = int((spans.slices.depth < 2).sum()), cohort_classes(look.config)
    # [span, group, label, decision]
    labels = spans["outcomes"][:, :groups].reshape(len(spans), groups, classes, classes)
    made = spans["decisions"][:, :groups, None].reshape(len(spans), groups, 1, classes, -1).sum(axis=-1)
    their_labels, their_made = labels[:, :1] - labels, made[:, :1] - made
    expected = np.nansum(made * ratio(their_labels, their_made), axis=-1)
    rows, their_rows = made.sum(axis=-1), their_made.sum(axis=-1)
    share, tolerance = ratio(expected.sum(axis=-1, keepdims=True), rows), look.config.findings.coverage
    # A group with fewer of the outcome that is known sooner is short of that one only.
    short = (labels.sum(axis=-1) < (1 - tolerance / 2) * expected).all(axis=-1, keepdims=True)
    short |= share >= COMPLETE * look.config.labels.sample
    # An attribute that comes with the label is unknown exactly where there is none.
    early = {each.name for each in look.codebook.attributes if each.on_predictions}
    judged = [[it.attribute in early and it.group != UNKNOWN] for it in spans.slices.slices[:groups]]
    missed = Proportions(rows - labels.sum(axis=(-2, -1))[..., None], rows)
    theirs = Proportions(np.nan_to_num(1 - share) * their_rows, their_rows)
    factor = look.dependence(spans, "decisions")

    def limits(their_share: Floats) -> tuple[Floats, Floats]:
        return their_share, tolerance * (1 - their_share)

    def describe(spot: Spot) -> Facts:
        now = Contrast(spot, missed, theirs, factor, factor)
        message = (
            f"Labels reach {spot.who} less: {now.ours} of its predictions made{spot.since} have none, "
            f"against {percent(now.their_value)} of others with the same decisions, "
            f"a gap of {now.difference}."
        )
        return spot.facts(message, page=False, **now.evidence)

    evidence = compare_proportions(
        discounted(missed, factor), discounted(theirs, factor), limits, rises_only=True
    )
    yield from scan(
        look, spans, "label_coverage", ["coverage"], evidence.only(short & np.array(judged)), describe
    )
