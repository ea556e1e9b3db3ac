"""A grid's scores as a picture."""

from __future__ import annotations

import numpy as np

try:
    from matplotlib.figure import Figure
    from matplotlib.patches import Rectangle
except ImportError as error:
    raise ImportError(
        "A heat map needs Matplotlib: pip install '.[plots]' in fastsvm's source folder"
    ) from error

from ..io._files import open_output, split_name
from . import UsageError
from ._grid import Grid

_FORMATS = ("png", "svg", "pdf")


def format_of(path: str) -> str:
    if (suffix := split_name(path)[0][1:]) not in _FORMATS:
        raise UsageError("The name of the heat map must end in .png, .svg or .pdf.")
    return suffix


def draw(grid: Grid, title: str, path: str) -> None:
    row_title, rows, column_title, columns, cells = grid.layout()
    values = np.array([[grid.scores[point].value for point in row] for row in cells])
    merit = values if grid.higher_is_better else -values
    # The colours go to the better three quarters, where the choice is made.
    low, high = np.nanquantile(merit, [0.25, 1])
    shade = np.clip((merit - low) / (high - low), 0, 1) if high > low else 1.0 * (merit == high)
    size = max(5.0, 1.5 + 0.9 * len(columns)), 1.5 + 0.45 * len(rows)
    figure = Figure(size, layout="constrained")
    axes, best = figure.subplots(), grid.best()
    axes.imshow(np.where(np.isnan(merit), np.nan, shade), vmin=0, vmax=1, aspect="auto")
    for (i, j), level in np.ndenumerate(shade):
        colour = "white" if level < 0.5 and not np.isnan(merit[i, j]) else "black"
        axes.text(j, i, grid.text(cells[i][j]), color=colour, ha="center", va="center", size=9)
        if cells[i][j] == best:
            axes.add_patch(Rectangle((j - 0.5, i - 0.5), 1, 1, fill=False, color="red", lw=2))
    axes.set_xticks(range(len(columns)), columns)
    axes.set_yticks(range(len(rows)), rows)
    axes.set(xlabel=column_title, ylabel=row_title)
    axes.set_title(title, parse_math=False, size=10)
    with open_output(path) as stream:
        figure.savefig(stream, format=format_of(path), dpi=150)
