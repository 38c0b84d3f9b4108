"""How the values of classes, groups and categories are spelt and compared."""

import re
from collections.abc import Sequence
from itertools import pairwise

UNKNOWN = "unknown"
OVERFLOW = "(other)"
MAX_WORD_LENGTH = 100

_WHOLE_NUMBER = re.compile(r"(-?\d+)\.0*")


def word(value: object) -> str:
    """The text of a value, the same for 1, 1.0 and " 1 ".

    >>> word(1.0), word(" Male "), word(True)
    ('1', 'Male', 'true')
    """
    if isinstance(value, bool):
        return str(value).lower()
    text = str(value).strip()[:MAX_WORD_LENGTH]
    whole = _WHOLE_NUMBER.fullmatch(text)
    return whole[1] if whole else text


def folded(value: object) -> str:
    """What two spellings must share to be the same value."""
    return word(value).casefold()


def band_names(edges: Sequence[float]) -> list[str]:
    """The groups that edges cut a number into; each includes its lower edge.

    >>> band_names([25, 60])
    ['<25', '25-60', '>=60']
    """
    names = [word(edge) for edge in edges]
    return [f"<{names[0]}", *(f"{low}-{high}" for low, high in pairwise(names)), f">={names[-1]}"]


def printable(text: str) -> str:
    r"""Text from events with nothing in it that a terminal would act on.

    >>> printable("a\x1b[2J")
    'a\\x1b[2J'
    """
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
