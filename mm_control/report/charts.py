"""The report's pictures, each as an <img> that holds its own data."""

import base64
import html
import io
from collections.abc import Mapping
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from mm_perception.evidence import Score
from mm_perception.kinds.sensor import Sensor

STYLE: Any = {
    "text.parse_math": False,  # users' names stay text
    "svg.hashsalt": "mm",
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}
SHARES = ("success", "accuracy")


@matplotlib.rc_context(STYLE)
def intervals(series: Mapping[str, Mapping[str, Score]], metric: str) -> str:
    """A row for each condition, with each series' mean and interval."""
    rows = list(dict.fromkeys(name for scores in series.values() for name in scores))
    figure = Figure((7.5, 1 + len(rows) * (0.2 + 0.06 * len(series))), layout="constrained")
    axes, marks = figure.subplots(), list[Any]()
    for index, scores in enumerate(series.values()):
        places = np.array([rows.index(name) for name in scores])
        means, reaches = _spans(scores)
        offset = 0.7 * ((index + 0.5) / len(series) - 0.5)
        marks.append(
            axes.errorbar(means, places + offset, xerr=reaches, fmt="osD^v"[index % 5], ms=5)
        )
    axes.set_yticks(range(len(rows)), rows)
    axes.set(xlabel=metric, ylim=(len(rows) - 0.5, -0.5))
    axes.grid(axis="x", alpha=0.3)
    if metric in SHARES:
        axes.xaxis.set_major_formatter(PercentFormatter(1, 0))
    figure.legend(marks, list(series), loc="outside right upper")
    return _image(figure, f"The {metric} in each condition")


@matplotlib.rc_context(STYLE)
def curves(series: Mapping[str, Mapping[float, Score]], metric: str, along: str) -> str:
    """A line for each series, with its interval as a band."""
    figure = Figure((7.5, 3), layout="constrained")
    axes, lines = figure.subplots(), []
    for scores in series.values():
        means, (below, above) = _spans(scores)
        lines += axes.plot(list(scores), means, "o-")
        axes.fill_between(list(scores), means - below, means + above, alpha=0.15)
    axes.set(xlabel=along, ylabel=metric)
    axes.grid(alpha=0.3)
    if metric in SHARES:
        axes.set_ylim(-0.03, 1.03)
        axes.yaxis.set_major_formatter(PercentFormatter(1, 0))
    figure.legend(lines, list(series), loc="outside right upper")
    return _image(figure, f"The {metric} against {along}")


@matplotlib.rc_context(STYLE)
def imagined(name: str, sensor: Sensor, real: np.ndarray, made: np.ndarray) -> str:
    """Preprocessed readings above what was made of the other sensors."""
    figure = Figure((7.5, 3.2), layout="constrained")
    plain = len(sensor.layout) == 1
    grid = figure.subplots(2, len(real), squeeze=False, sharey=plain)
    low, high = float(real.min()), float(real.max())
    for row, readings, label in zip(grid, (real, made), (name, "imagined"), strict=True):
        row[0].set_ylabel(label)
        for axes, reading in zip(row, readings.reshape(-1, *sensor.layout), strict=True):
            axes.set_xticks([])
            if plain:
                axes.bar(range(len(reading)), reading, 1) if len(reading) < 33 else axes.plot(
                    reading
                )
                continue
            shown = ((reading - low) / (high - low or 1)).clip(0, 1)
            shown = shown.T if shown.ndim == 2 else np.hstack(shown) if shown.ndim == 4 else shown
            shown = (
                shown[..., :3]
                if shown.shape[2:] > (2,)
                else shown.reshape(*shown.shape[:2], -1)[..., 0]
            )
            axes.imshow(shown, "magma", vmin=0, vmax=1, aspect="auto", interpolation="nearest")
            axes.set_yticks([])
    return _image(figure, f"Real and imagined readings of {name}")


def _spans(scores: Mapping[Any, Score]) -> tuple[np.ndarray, np.ndarray]:
    means, lows, highs = np.array([(s.mean, s.low, s.high) for s in scores.values()]).T
    return means, np.maximum([means - lows, highs - means], 0)


def _image(figure: Figure, description: str) -> str:
    figure.savefig(file := io.BytesIO(), format="svg", metadata={"Date": None})
    source = f"data:image/svg+xml;base64,{base64.b64encode(file.getvalue()).decode()}"
    return f'<img alt="{html.escape(description)}" src="{source}">'
