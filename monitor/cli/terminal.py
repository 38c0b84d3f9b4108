"""Tables, messages and progress bars. Results go to standard output, progress to standard error."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from textwrap import wrap

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from monitor.words import printable

# Off a terminal there is no edge to wrap at.
_UNLIMITED_WIDTH = 400


def console(*, stderr: bool = False) -> Console:
    """Users' text stays text: no markup, emoji codes or highlighting."""
    screen = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not screen.is_terminal:
        screen.width = _UNLIMITED_WIDTH
    return screen


def say(text: str = "", style: str = "", *, stderr: bool = False) -> None:
    console(stderr=stderr).print(Text(printable(text), style), soft_wrap=True)


def paragraph(text: str, style: str = "", *, indent: int = 2) -> None:
    """Wrapped between words on a terminal, and one line anywhere else."""
    screen, margin = console(), " " * indent
    lines = wrap(printable(text), min(screen.width, 120) - indent) if screen.is_terminal else [text]
    for line in lines:
        say(margin + line, style)


def warn(text: str) -> None:
    say(text, "yellow", stderr=True)


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]], *, left: int = 1) -> None:
    """Print a table whose first `left` columns are text, and the rest numbers."""
    columns = [
        Column(name, justify="left" if place < left else "right", overflow="fold")
        for place, name in enumerate(header)
    ]
    grid = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for row in rows:
        grid.add_row(*map(printable, row))
    say(title, "bold")
    console().print(grid)
    say()


@contextmanager
def progress(description: str, total: float | None = None) -> Iterator[Callable[[int], None]]:
    """A bar, on a terminal only. Call what it yields with each amount done."""
    from rich.progress import Progress

    screen = console(stderr=True)
    with Progress(console=screen, transient=True, disable=not screen.is_terminal) as bar:
        task = bar.add_task(description, total=total)
        yield lambda amount: bar.advance(task, amount)


def size(octets: float) -> str:
    """
    >>> size(1_250_000), size(20e9)
    ('1.2 MB', '20 GB')
    """
    for unit, width in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if octets >= width:
            return f"{octets / width:,.{int(octets < 10 * width)}f} {unit}"
    return f"{octets:.0f} B"
