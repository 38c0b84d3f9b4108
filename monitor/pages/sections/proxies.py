"""Which inputs give a protected attribute away, and whether the model sees the attribute itself."""

from monitor.pages.blocks import Block, Column, Section, Table
from monitor.pages.view import View

SHOWN = 5
# Below this, a table is shown only on request.
NOTABLE = 0.05
COLUMNS = [Column("column", "Column"), Column("strength", "Reveals", "share")]


def section(shown: View) -> Section:
    view = shown.longest()
    blocks: list[Block] = []
    for attribute in view.config.groups:
        found = sorted(view.series("proxy_strength", attribute=attribute), key=lambda each: -each[1])
        flagged = {
            it.subject for it in view.findings if it.kind == "proxy_growth" and it.attribute == attribute
        }
        rows = [
            {"column": own["column"], "strength": strength, "finding": own["column"] in flagged}
            for rank, (own, strength) in enumerate(found)
            if rank < SHOWN or strength >= NOTABLE or own["column"] in flagged
        ]
        notable = bool(flagged) or any(strength >= NOTABLE for _, strength in found)
        title = f"Strongest proxies for {attribute}"
        blocks.append(Table(COLUMNS, rows, title=title, finding=bool(flagged), folded=not notable))
    seen = " ".join(
        f"The protected attribute {name} is also an input of the model."
        for name in view.config.attributes_among_inputs
    )
    return Section(
        "proxies",
        "Proxies",
        "How much of the uncertainty about a protected attribute each column removes, from 0% to 100%, less "
        "what chance would give. A model that never sees the attribute can still act on it through a proxy."
        + f" Over the last {view.window}."
        * (view.window != shown.window),
        blocks,
        seen and f"{seen} So the model is not group-unaware.",
    )
