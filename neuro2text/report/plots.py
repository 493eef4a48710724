"""The one way to make a plot, so that all look alike and none needs a screen."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from neuro2text.io.output import output_file

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

DOTS_PER_INCH = 130
STYLE: Any = {
    "text.parse_math": False,  # a user's $ stays a $
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "legend.frameon": False,
}


@contextmanager
def figure(path: Path, width: float = 9, height: float = 3.5) -> Iterator["Figure"]:
    """Yields an empty figure of that many inches, and saves it as a PNG file. Nine inches fill the page."""
    import matplotlib
    from matplotlib.figure import Figure

    with matplotlib.rc_context(STYLE), output_file(path) as draft:
        yield (drawing := Figure((width, height), layout="constrained"))
        drawing.savefig(draft, format="png", dpi=DOTS_PER_INCH)


def panels(drawing: "Figure", count: int, columns: int = 3, **shared: Any) -> list["Axes"]:
    columns = min(count, columns)
    grid = drawing.subplots(-(-count // columns), columns, squeeze=False, **shared).ravel()
    for spare in grid[count:]:
        spare.remove()
    return list(grid[:count])


def grid_height(count: int, columns: int = 3, each: float = 2.9) -> float:
    return each * -(-count // columns) + 0.4
