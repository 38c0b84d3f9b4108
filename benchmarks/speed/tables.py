"""Results as the Markdown tables of docs/speed.md."""


def print_table(title, header, rows):
    """Each row is printed as it comes, so a long run shows its progress."""
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def seconds(value):
    return f"{value:,.2f} s" if value >= 1 else f"{value * 1000:.3g} ms" if value < 0.999 else "1.00 s"


def megabytes(value):
    return f"{value / 1e6:,.0f} MB"


def spent(result, events=None):
    """By the clock, and by CPU time: a time, or with `events` a rate."""
    wall, cpu = (
        f"{round(events / result[clock], -2):,.0f}/s" if events else seconds(result[clock])
        for clock in ("wall", "cpu")
    )
    return f"{wall} ({cpu})"


def times(ours, theirs):
    """How many times as fast."""
    ratios = (theirs[clock] / ours[clock] for clock in ("wall", "cpu"))
    wall, cpu = (f"{ratio:.2f}×" if ratio < 10 else f"{ratio:,.0f}×" for ratio in ratios)
    return f"{wall} ({cpu})"


def verdict(target, met):
    return f"{target}: {'met' if met else '**missed**'}"


def race(name, ours, peer, theirs, target=None, events=None):
    """A ratio has to hold by both clocks, so that a second core cannot earn it."""
    met = target and all(theirs[clock] >= target * ours[clock] for clock in ("wall", "cpu"))
    judged = verdict(f"{target:.2g}×" if target < 10 else f"{target}×", met) if target else ""
    return [name, spent(ours, events), peer, spent(theirs, events), times(ours, theirs), judged]


def limit(name, figure, target="", met=None):
    return [name, figure, "", "", "", target and verdict(target, met)]
