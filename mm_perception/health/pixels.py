"""The loops over a picture's pixels that its checks rest on, compiled by Numba.

As calls to OpenCV and numpy they take longer than the picture's encoder. Pictures are float32
[height, width, channel]. Inner loops run over whole slices, which is what Numba vectorises.
"""

import math
from typing import Any

import numba
import numpy as np

CELLS = 16  # along each side of a thumbnail
LEVEL = 100.0  # the mean to which thumbnails are scaled
TINT = 0.15  # the change in one colour's light that is cancelled
BORDER = 4  # mirrored pixels around a picture that is filtered

compiled = numba.njit(cache=True, fastmath={"reassoc", "contract", "arcp"}, error_model="numpy")
f32: Any = np.float32
int64: Any = np.int64  # Numba would compile a function anew for a literal


def _gaussian(reach: int, deviation: float) -> np.ndarray:
    weights = np.exp(-0.5 * (np.arange(-reach, reach + 1) / deviation) ** 2)
    return (weights / weights.sum()).astype(f32)


_FINE, _COARSE = _gaussian(1, 0.7), _gaussian(BORDER, 2)


@compiled
def _add(total: np.ndarray, values: np.ndarray, weight: np.float32) -> None:
    for at in range(len(total)):
        total[at] += weight * values[at]


@compiled
def _dot(shorter: np.ndarray, longer: np.ndarray) -> float:
    total = f32(0)
    for at in range(len(shorter)):
        total += shorter[at] * longer[at]
    return total


@compiled
def _mirrored(at: int, size: int) -> int:
    return abs(size - 1 - abs(size - 1 - abs(at)))


@compiled
def _bordered(grey: np.ndarray) -> np.ndarray:
    height, width = grey.shape
    made = np.zeros((height + 2 * BORDER, width + 2 * BORDER), f32)
    for y in range(len(made)):
        row, source = made[y], grey[_mirrored(y - BORDER, height)]
        _add(row[BORDER:-BORDER], source, f32(1))
        for x in range(BORDER):
            row[x] = source[_mirrored(x - BORDER, width)]
            row[BORDER + width + x] = source[_mirrored(width + x, width)]
    return made


@compiled
def _blurred(bordered: np.ndarray, taps: np.ndarray) -> np.ndarray:
    """Flat, with rows as long as before, and the picture's first pixel first."""
    values, skipped = bordered.reshape(-1), BORDER - len(taps) // 2
    for stride in bordered.shape[1], int64(1):
        made = np.zeros(len(values) - 2 * BORDER * stride, f32)
        for tap in range(len(taps)):
            _add(made, values[(skipped + tap) * stride :], taps[tap])
        values = made
    return values


@compiled
def grain(picture: np.ndarray) -> tuple[float, float]:
    """The deviation of its noise, by Immerkaer's estimate, and the share of it that is white."""
    height, _, channels = picture.shape
    rows, total, white = picture.reshape(height, -1), f32(0), f32(0)
    bends = np.empty(rows.shape[1] + 2 * channels, f32)
    middle, right = bends[channels:], bends[2 * channels :]
    for y in range(height):
        above, row, below = rows[_mirrored(y - 1, height)], rows[y], rows[_mirrored(y + 1, height)]
        for at in range(len(row)):
            middle[at] = above[at] - f32(2) * row[at] + below[at]
            white += f32(row[at] > f32(253))
        for its in range(channels):
            bends[its], middle[len(row) + its] = right[its], bends[len(row) - channels + its]
        for at in range(len(row)):
            total += abs(bends[at] - f32(2) * middle[at] + right[at])
    return total * math.sqrt(math.pi / 2) / 6 / picture.size, white / picture.size


@compiled
def edges_of(picture: np.ndarray) -> tuple[np.ndarray, float, float]:
    """Edges from -1 to 1, so that faint ones count too; their detail; and the brightness."""
    height, width, channels = picture.shape
    grey, edges = np.zeros((height, width), f32), np.empty((height, width), f32)
    flat, values, light, stride = grey.reshape(-1), picture.reshape(-1), f32(0), width + 2 * BORDER
    if channels == 3:
        for at in range(len(flat)):
            red, green, blue = values[3 * at], values[3 * at + 1], values[3 * at + 2]
            flat[at] = f32(0.299) * red + f32(0.587) * green + f32(0.114) * blue
    else:
        _add(flat, values, f32(1))
    for at in range(len(flat)):
        light += flat[at] / f32(len(flat))
    bordered, faint = _bordered(grey), f32(0.04 * light + 0.1)
    fine, coarse = _blurred(bordered, _FINE), _blurred(bordered, _COARSE)
    finest, strength = f32(0), f32(1e-3)
    for y in range(height):
        sharp, soft, softer, row = grey[y], fine[y * stride :], coarse[y * stride :], edges[y]
        for x in range(width):
            edge = soft[x] - softer[x]
            finest += abs(sharp[x] - soft[x])
            strength += abs(edge)
            row[x] = edge / (abs(edge) + faint)
    return edges, float(finest / strength), float(light)


@compiled
def _shrunk(rows: np.ndarray, shift: int) -> np.ndarray:
    """The mean of each of CELLS bands of rows, counted from row `shift` on."""
    made, size = np.zeros((CELLS, rows.shape[1]), f32), len(rows) / CELLS
    for band in range(CELLS):
        top, bottom = band * size, (band + 1) * size
        for y in range(int(top), math.ceil(bottom)):
            share = (min(y + 1, bottom) - max(y, top)) / size
            _add(made[band], rows[min(max(y + shift, 0), len(rows) - 1)], f32(share))
    return made


@compiled
def cells_of(picture: np.ndarray, down: int, across: int) -> np.ndarray:
    """The means [channel, cell] of a picture that has moved by so much, and is moved back."""
    height, width, channels = picture.shape
    bands = _shrunk(picture.reshape(height, -1), down)
    columns = np.empty((width * channels, CELLS), f32)
    for at in range(len(columns)):
        for band in range(CELLS):
            columns[at, band] = bands[band, at]
    blocks = _shrunk(columns.reshape(width, -1), across)
    cells = np.empty((channels, CELLS**2), f32)
    for x in range(CELLS):
        for its in range(channels):
            for y in range(CELLS):
                cells[its, y * CELLS + x] = blocks[x, its * CELLS + y]
    return cells


@compiled
def thumbnail(picture: np.ndarray, down: int, across: int) -> tuple[np.ndarray, float, float]:
    """The cells with a mean of about LEVEL; the gain that this took; and their deviation."""
    cells, total, variance = cells_of(picture, down, across), f32(0), 0.0
    for colour in cells:
        its = f32(0)
        for at in range(CELLS**2):
            its += colour[at]
        total += its
        variance += _dot(colour, colour) / CELLS**2 - (its / CELLS**2) ** 2
    gain, flat = f32(LEVEL / (total / cells.size + 1)), cells.reshape(-1)
    for at in range(len(flat)):
        flat[at] *= gain
    return cells, float(gain), gain * math.sqrt(max(variance, 0) / len(cells))


@compiled
def relit(cells: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """The cells in the usual light. The median gain ignores what has come into view."""
    gains, medians, overall = np.empty(CELLS**2, f32), np.empty(len(cells), f32), 0.0
    for its in range(len(cells)):
        for at in range(CELLS**2):
            gains[at] = (usual[its, at] + f32(5)) / (cells[its, at] + f32(5))
        low, high = f32(0), f32(64)
        for _ in range(20):  # halving is quicker than sorting
            middle, below = (low + high) / f32(2), 0
            for at in range(CELLS**2):
                below += gains[at] <= middle
            low, high = (low, middle) if below > CELLS**2 // 2 else (middle, high)
        medians[its] = high
        overall += high / len(cells)
    made = np.zeros(cells.shape, f32)
    for its in range(len(cells)):
        gain = min(max(medians[its], overall * (1 - TINT)), overall * (1 + TINT))
        _add(made[its], cells[its], f32(gain))
    return made


@compiled
def unfamiliar(cells: np.ndarray, palette: np.ndarray, tolerance: float) -> np.ndarray:
    """Whether each cell is further than that from all its colours [colour, channel, cell]."""
    found = np.ones(CELLS**2, np.bool_)
    for at in range(CELLS**2):
        for colour in range(len(palette)):
            worst = f32(0)
            for its in range(len(cells)):
                worst = max(worst, abs(cells[its, at] - palette[colour, its, at]))
            if worst <= tolerance:
                found[at] = False
                break
    return found


@compiled
def laid_out(edges: np.ndarray, search: int, margin: int) -> tuple[np.ndarray, np.ndarray]:
    """Flat, with `search` zeros after each row, and `margin` rows of them around; and half as fine.

    A shift of the picture is then an offset into the array.
    """
    height, width = edges.shape
    stride = width + search + width % 2
    fine = np.zeros((height + height % 2 + 2 * margin, stride), f32)
    for y in range(height):
        _add(fine[y + margin, :width], edges[y], f32(1))
    coarse = np.empty((len(fine) // 2, stride // 2), f32)
    for y in range(len(coarse)):
        upper, lower, row = fine[2 * y], fine[2 * y + 1], coarse[y]
        for x in range(len(row)):
            row[x] = upper[2 * x] + upper[2 * x + 1] + lower[2 * x] + lower[2 * x + 1]
    return fine, coarse


@compiled
def _best(
    edges: np.ndarray, template: np.ndarray, around: tuple[int, int], reach: int, limit: int
) -> tuple[float, tuple[int, int]]:
    """The best fit of the shifts within `reach` of one and `limit` of none, and its shift."""
    margin, stride = (len(edges) - len(template)) // 2, edges.shape[1]
    flat, wanted, best, where = edges.reshape(-1), template.reshape(-1), -np.inf, around
    for y in range(max(around[0] - reach, -limit), min(around[0] + reach, limit) + 1):
        for x in range(max(around[1] - reach, -limit), min(around[1] + reach, limit) + 1):
            fit = _dot(wanted, flat[(margin + y) * stride + x :])
            if fit > best or (fit == best and abs(y) + abs(x) < abs(where[0]) + abs(where[1])):
                best, where = fit, (y, x)
    return best, where


@compiled
def _climbed(
    edges: np.ndarray, template: np.ndarray, place: tuple[int, int], limit: int
) -> tuple[float, tuple[int, int]]:
    """The same, of the peak that this shift leads up to."""
    best, where = _best(edges, template, place, int64(2), limit)
    while where != place:
        place = where
        fit, found = _best(edges, template, place, int64(1), limit)
        if fit > best:
            best, where = fit, found
    return best, where


@compiled
def fitted(
    edges: np.ndarray, templates: tuple[np.ndarray, np.ndarray], search: int, reach: int
) -> tuple[float, tuple[int, int], float, int]:
    """The best fit within reach and its shift; how much better one beyond is, and how far.

    It searches at half the resolution, and climbs from there and from no shift.
    """
    fine, coarse = laid_out(edges, search, search + 2)
    none = int64(0), int64(0)
    rough = _best(coarse, templates[1], none, search // 2, search // 2)[1]
    best, where = _climbed(fine, templates[0], none, search)
    if rough != none:
        other, place = _climbed(fine, templates[0], (2 * rough[0], 2 * rough[1]), search)
        if other > best:
            best, where = other, place
    shift = max(abs(where[0]), abs(where[1]))
    if shift <= reach:
        return best, where, 0.0, shift
    match, within = _best(fine, templates[0], none, reach, reach)
    if match >= best:
        return match, within, 0.0, max(abs(within[0]), abs(within[1]))
    # Against the fit well within reach, since that of the next pixel is nearly as good.
    return match, within, best - _best(fine, templates[0], none, reach - 1, reach)[0], shift
