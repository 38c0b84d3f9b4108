"""Reads findings back from a model's journal."""


def changes(model, state=None):
    entries = (entry for entry in model.journal.entries() if entry["what"] == "finding")
    return [
        each for each in entries if each["kind"] != "insufficient_data" and state in (None, each["state"])
    ]


def opened(model):
    return [(each["kind"], each["group"], each["subject"]) for each in changes(model, "opened")]


def notifications(model):
    return [each for each in changes(model) if each["state"] != "closed" and each["severity"] != "info"]


def open_now(model, kind=None):
    keys = (finding.key for finding in model.book.state.open)
    return {
        (key.kind, key.slice.group, key.subject)
        for key in keys
        if key.kind == kind or (not kind and key.kind != "insufficient_data")
    }
