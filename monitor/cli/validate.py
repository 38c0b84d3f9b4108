"""Check a config, and say what memory, disk and number of series to expect.

It reads the config with the environment's overrides, and any reference file, as `run` would. It contacts
nothing unless you give --connect, which only reads.
"""

from __future__ import annotations

import argparse
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from monitor.cli.options import add_config, positive_number
from monitor.errors import Failure, UserError
from monitor.onboarding.conflicts import conflicts
from monitor.times import DAY, SECOND, spell

if TYPE_CHECKING:
    from monitor.config.model import ModelConfig
    from monitor.config.settings import Settings
    from monitor.config.sizing import Needs

ASSUMED_PER_DAY = 20_000
Groups = list[dict[str, Any]]  # of a reference's summary


def arguments(parser: argparse.ArgumentParser) -> None:
    add_config(parser)
    add = parser.add_argument
    add("--connect", action="store_true", help="also check the broker, the topics and their recent events")
    add(
        "--per-day",
        type=positive_number,
        metavar="N",
        help="predictions (default: what --connect finds, or 20000)",
    )
    add("--per-second", type=positive_number, metavar="N", help="predictions, in place of --per-day")
    add(
        "--groups",
        type=_sized,
        nargs="+",
        default=[],
        metavar="ATTRIBUTE=N",
        help="how many (default: as in the reference, or 5)",
    )


def run(args: argparse.Namespace) -> None:
    from monitor.cli.terminal import say
    from monitor.config.load import load_settings

    settings = load_settings(args.config)
    models = settings.models
    for attribute, _ in args.groups:
        if not any(attribute in model.groups for model in models.values()):
            raise UserError(f"--groups: no model has the attribute `{attribute}`")
    references = {name: _reference_groups(settings, name) for name in models}
    say(f"{args.config} is valid.", "green")
    measured, faulty = _check_topics(settings) if args.connect else ({}, False)
    given = args.per_second * DAY / SECOND if args.per_second else args.per_day
    traffic = {name: given or measured.get(name, ASSUMED_PER_DAY) for name in models}
    notes = list(_disk_notes(settings, _show_needs(settings, traffic, references, dict(args.groups))))
    for name, model in models.items():
        notes += [f"{name}: {note}" for note in _model_notes(model, references[name])]
    for note in notes:
        say()
        say(note, "yellow")
    if faulty:
        raise UserError("the config does not fit the topics")


def _check_topics(settings: Settings) -> tuple[dict[str, float], bool]:
    """Each model's predictions a day, and whether there was a fault."""
    from monitor.cli.terminal import say
    from monitor.onboarding.probe import check_topics

    remarks, per_day = check_topics(settings)
    say()
    for level, text in remarks:
        say(f"{level:5}  {text}", {"ok": "green", "doubt": "yellow", "fault": "red"}[level])
    return per_day, any(remark.level == "fault" for remark in remarks)


def _show_needs(
    settings: Settings, traffic: dict[str, float], references: dict[str, Groups], given: dict[str, int]
) -> dict[str, Needs]:
    from monitor.cli.terminal import say, size, table
    from monitor.config import sizing

    needs, rows, most = {}, [], 0
    for name, model in settings.models.items():
        groups = sizing.assumed_groups(model, Counter(it["attribute"] for it in references[name]), given)
        it = needs[name] = sizing.needs(model, groups, traffic[name])
        most += it.series * (1 + model.limits.versions)
        sizes = " ".join(f"{attribute}={count}" for attribute, count in groups.items())
        counts = (f"{count:,.0f}" for count in (traffic[name], it.slices, it.series))
        rows.append([name, sizes, *counts, size(it.join_disk), size(it.tally_disk)])
    say()
    header = ["Model", "Groups", "Per day", "Slices", "Series", "Join", "Tallies"]
    table("What to expect (adjust with --groups and --per-day)", header, rows, left=2)
    disk = sum(it.join_disk + it.tally_disk for it in needs.values()) + sizing.WORKING_DISK
    say(f"Memory  up to about {size(sizing.memory(needs.values()))}")
    say(f"Disk    about {size(disk)} once it levels off; max_state_size is {size(settings.max_state_size)}")
    series = sum(it.series for it in needs.values())
    say(f"Series  about {series:,}; up to {most:,} where events name versions")
    return needs


def _disk_notes(settings: Settings, needs: dict[str, Needs]) -> Iterator[str]:
    budget = settings.max_state_size
    room = max(budget - sum(it.tally_disk for it in needs.values()), budget / 2)
    share = room / sum(it.join_disk for it in needs.values())
    for name, model in settings.models.items() if share < 1 else ():
        labels = model.labels
        yield (
            f"{name}: predictions would expire after {share * labels.horizon / DAY:,.1f} days, not "
            f"{spell(labels.horizon)}. Raise max_state_size, shorten labels.horizon, or set labels.sample to "
            f"{0.95 * share * labels.sample:.2g}."
        )


def _reference_groups(settings: Settings, name: str) -> Groups:
    """Reading is slow, so the state is asked only where its base rates matter."""
    model = settings.models[name]
    stored = _may_conflict(model) and (settings.store_dir / "FORMAT").exists()
    if not stored and not model.reference.path:
        return []
    from monitor.engine.offline import in_memory, without_joint_drift
    from monitor.reference.summary import summarise

    if model.reference.path:
        return list(summarise(in_memory(name, without_joint_drift(model)))["groups"])
    from monitor.daemon.stored import stored_model  # it brings Kafka's clients with it

    # The config is what is being checked; the state may well be of another, or closed to this user.
    with suppress(UserError, Failure, OSError), stored_model(settings.store_dir, name) as found:
        return [it for it in summarise(found)["groups"] if it["attribute"] in model.groups]
    return []


def _may_conflict(model: ModelConfig) -> bool:
    return model.task == "binary" and len(set(model.fairness.criteria)) > 1


def _model_notes(model: ModelConfig, reference: Groups) -> Iterator[str]:
    if model.topics is None:
        yield "it has no `topics`, so it serves for `replay` but not for `run`."
    for name in model.attributes_among_inputs:
        yield (
            f"the protected attribute `{name}` is also a model input, so the model is not group-unaware. "
            "That may be unlawful. If the model does not see it, take it out of `features`."
        )
    if _may_conflict(model):
        yield from conflicts(model, reference)


def _sized(text: str) -> tuple[str, int]:
    attribute, _, count = text.rpartition("=")
    if not attribute or not count.isdecimal() or not int(count):
        raise argparse.ArgumentTypeError("write an attribute and its number of groups, such as race=6")
    return attribute, int(count)
