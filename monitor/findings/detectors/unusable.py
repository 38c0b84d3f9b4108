"""`data_quality` that needs no comparison: rejected events, and features or baselines that never come."""

from collections.abc import Iterator

from monitor.findings.finding import Claim, Facts, Key
from monitor.findings.look import Look
from monitor.findings.scan import rule
from monitor.findings.share import LatestShare
from monitor.stats.drift import column_sheets
from monitor.tally.slices import Slice
from monitor.times import HOUR
from monitor.words import UNKNOWN

# Rejections are judged on at least this many of the latest events, if the last day had as many.
ENOUGH = 1000
WITHOUT_BASELINE = 100


def detect(look: Look) -> Iterator[Claim]:
    if not look.first_in(HOUR // 4):
        return
    holding = {
        (Slice(), stream): facts for stream in look.intake.recent if (facts := _rejected(look, stream))
    }
    for sheet in column_sheets(look.spans):
        if sheet.width == 2:
            message = f"The feature {sheet.column} has no value in the reference, so its drift is unknown."
            holding[Slice(), str(sheet.column)] = Facts(message)
    for attribute in look.codebook.attributes:
        baseline, slices = Slice((attribute.name,), (attribute.baseline or "",)), look.spans.slices
        if attribute.baseline is not None and baseline not in slices.position:
            groups = [
                i for i in slices.partitions.get(attribute.name, ()) if slices.slices[i].group != UNKNOWN
            ]
            if (rows := look.spans["decisions"][-1, groups].sum()) >= WITHOUT_BASELINE:
                holding[baseline, attribute.name] = Facts(
                    f"No gap by {attribute.name} is being watched: none of {rows:,} predictions is in its "
                    f"baseline, {baseline.group}; check how the config spells it."
                )
    yield from rule(look, "data_quality", holding)


def _rejected(look: Look, stream: str) -> Facts | None:
    reasons = {key.split("/")[1]: n for key, n in look.intake.rejected.items() if key.startswith(stream)}
    return LatestShare(reversed(look.intake.recent[stream]), look.time, ENOUGH).facts(
        look,
        Key(look.version_name, "data_quality", Slice(), stream),
        f"the {stream}",
        "were rejected",
        f"the commonest reason so far is {max(reasons, key=lambda reason: reasons[reason], default='')}",
    )
