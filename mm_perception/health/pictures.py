"""`blank` and `inconsistent` for cameras and depth cameras, each against its own healthy pictures.

Every measure cancels the overall light, and none depends on where in the picture an arm or an
object is, so that neither a darker room nor a new pose looks like a fault.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import cv2
import numpy as np

from mm_perception.health.state import BLANK, INCONSISTENT, Verdict
from mm_perception.health.thresholds import Packed, Picture

MAX_PIXELS = 96 * 72  # larger pictures are shrunk for the checks
CELLS = 16  # along each side of a thumbnail
COLOURS = 32  # remembered for each cell
LEVEL = 100.0  # the mean to which thumbnails are scaled
DARK = 8.0  # of 255: added to the brightness, so that the noise of a black picture is no contrast
TINT = 0.15  # the change in one colour's light that is cancelled
FOREIGN = 14.0  # of LEVEL: how far a colour is from all that its cell has shown
FLAT = 0.4  # of the least texture that a cell has shown
OUTLIERS = 0.01  # the share of healthy pictures that the arm, say, may have covered
STILL = 6.0  # deviations of its noise, by which a cell must change for that to be motion
TOLERATED_SHIFT = 3 / 64  # of the side, and
TOLERATED_NOISE = 10.0  # of 255: a little within what `fusion.augment` trains for
SEARCH = 4  # times the tolerated shift
LEAST_COVER = 0.2  # a smaller share of the picture is an object, not a cover
SURE_COVER = 0.33  # so much is a cover, even if the recordings had a few such moments
BRIGHTER = 1.4  # the light in which what is bright may turn white
RETURN = 0.85  # of a limit, which a flagged camera must get under

_GRAIN = np.outer([1, -2, 1], [1, -2, 1]).astype(np.float32) * math.sqrt(math.pi / 2) / 6


class Measures(NamedTuple):
    """What one picture is judged by."""

    contrast: float  # between cells, as a share of the brightness
    grain: float  # the standard deviation of its noise, of 255 (Immerkaer's estimate)
    white: float  # the share of its values that are saturated
    detail: float  # the strength of its fine edges, over that of its coarse ones
    match: float  # how well the fixed edges fit, within reach; 1 is usual
    moved: float  # how much better they fit out of reach
    shift: int  # pixels to where they fit best
    foreign: float  # the share of cells with a colour, or a flatness, that they have not shown


def working(picture: np.ndarray) -> np.ndarray:
    """A preprocessed reading as float32 [height, width, channels], at the size for the checks."""
    height, width, channels = picture.shape
    scale = math.sqrt(MAX_PIXELS / (height * width))
    if scale < 1:
        size = max(round(width * scale), CELLS), max(round(height * scale), CELLS)
        picture = cv2.resize(picture, size, interpolation=cv2.INTER_AREA)
    return picture.reshape(*picture.shape[:2], channels).astype(np.float32)


def thumbnail(picture: np.ndarray) -> np.ndarray:
    """[channels, cells] of a working picture, with a mean of about LEVEL."""
    cells = cv2.resize(picture, (CELLS, CELLS), interpolation=cv2.INTER_AREA)
    cells = np.ascontiguousarray(cells.reshape(CELLS**2, -1).T)
    return cells * (LEVEL / (cv2.mean(cells)[0] + 1))


def glance(picture: np.ndarray) -> tuple[np.ndarray, float]:
    """The thumbnail, and the most that noise alone changes any of its cells by."""
    noise = (_grain(picture) + 1) * CELLS / math.sqrt(picture[..., 0].size)
    return thumbnail(picture), STILL * noise * LEVEL / (
        cv2.mean(picture.reshape(len(picture), -1))[0] + 1
    )


def _grain(picture: np.ndarray) -> float:
    return cv2.norm(cv2.filter2D(picture, -1, _GRAIN), cv2.NORM_L1) / picture.size


def _edges(picture: np.ndarray) -> tuple[np.ndarray, float, float]:
    """Edges from -1 to 1, so that faint ones count too; their detail; and the brightness."""
    grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY) if picture.shape[2] == 3 else picture[..., 0]
    brightness = cv2.mean(grey)[0]
    fine, coarse = cv2.GaussianBlur(grey, (3, 3), 0.7), cv2.GaussianBlur(grey, (9, 9), 2)
    edges = fine - coarse
    detail = cv2.norm(grey, fine, cv2.NORM_L1) / (cv2.norm(edges, cv2.NORM_L1) + 1e-3)
    return edges / (np.abs(edges) + np.float32(0.04 * brightness + 0.1)), detail, brightness


def _texture(edges: np.ndarray) -> np.ndarray:
    return cv2.resize(np.abs(edges), (CELLS, CELLS), interpolation=cv2.INTER_AREA).ravel()


def _tolerated(shape: Sequence[int]) -> int:
    return max(math.floor(TOLERATED_SHIFT * max(shape[:2])), 1)


class Look:
    """One camera's healthy look, against which pictures are measured. See `Picture`."""

    def __init__(
        self, template: np.ndarray, palette: np.ndarray, texture: np.ndarray, reach: int
    ) -> None:
        self.template, self.palette, self.texture, self.reach = template, palette, texture, reach
        self._usual = np.ascontiguousarray(palette[0])
        search = SEARCH * _tolerated(template.shape)
        self._size = [cv2.getOptimalDFTSize(side + search) for side in template.shape]
        self._spectrum = self._transform(template)
        # The offsets that are tried, nearest first, as places in a circular correlation.
        offsets = np.mgrid[-search : search + 1, -search : search + 1].reshape(2, -1)
        self._offsets = offsets[:, np.abs(offsets).max(0).argsort(kind="stable")]
        self._places = np.ravel_multi_index(tuple(self._offsets), self._size, "wrap")

    @classmethod
    def of(cls, pictures: Sequence[np.ndarray], reach: int) -> Self:
        """Learn it from working pictures, a few of which may have been covered themselves."""
        edges = np.array([_edges(picture)[0] for picture in pictures])
        mean = edges.mean(0)
        template = mean / (edges.var(0) + 0.05)
        template /= (template * mean).sum() + 1e-3
        texture = FLAT * np.quantile([_texture(one) for one in edges], 2 * OUTLIERS, axis=0)
        cells = np.array([thumbnail(picture) for picture in pictures])
        usual = np.median(cells, axis=0)
        cells = np.array([_relit(one, usual) for one in cells])
        oddness = np.abs(cells - usual).mean((1, 2))
        cells = cells[oddness <= np.quantile(oddness, 1 - OUTLIERS)]
        # Each cell takes, in turn, the colour that is furthest from those it has.
        palette, distances = [usual], np.abs(cells - usual[None]).max(1)
        while len(palette) < COLOURS:
            palette.append(cells[distances.argmax(0), :, np.arange(CELLS**2)].T)
            distances = np.minimum(distances, np.abs(cells - palette[-1]).max(1))
        return cls(template, np.array(palette), texture, reach)

    def measure(self, picture: np.ndarray) -> Measures:
        """The measures of a working picture."""
        edges, detail, brightness = _edges(picture)
        product = cv2.mulSpectrums(self._transform(edges), self._spectrum, 0, conjB=True)
        fits = cv2.idft(product, flags=cv2.DFT_SCALE | cv2.DFT_REAL_OUTPUT).take(self._places)
        best, within = fits.argmax(), fits[: (2 * self.reach + 1) ** 2].argmax()
        # Against the fit well within reach, since that of the next pixel is nearly as good.
        moved = fits[best] - fits[: (2 * self.reach - 1) ** 2].max() if best != within else 0
        cells = thumbnail(_moved_back(picture, self._offsets[:, within]))
        unfamiliar = np.abs(self.palette - _relit(cells, self._usual)).max(1).min(0) > FOREIGN
        unfamiliar |= _texture(_moved_back(edges, self._offsets[:, within])) < self.texture
        centred = cells - cells.sum(1, keepdims=True) / CELLS**2
        return Measures(
            contrast=math.sqrt(np.vdot(centred, centred) / cells.size)
            / LEVEL
            * brightness
            / (brightness + DARK),
            grain=_grain(picture),
            white=np.count_nonzero(picture > 253) / picture.size,
            detail=detail,
            match=float(fits[within]),
            moved=float(moved),
            shift=int(np.abs(self._offsets[:, best]).max()),
            foreign=np.count_nonzero(unfamiliar) / CELLS**2,
        )

    def _transform(self, edges: np.ndarray) -> np.ndarray:
        padded = np.zeros(self._size, np.float32)
        padded[: len(edges), : edges.shape[1]] = edges
        return cv2.dft(padded)


def _moved_back(picture: np.ndarray, offset: np.ndarray) -> np.ndarray:
    if not offset.any():
        return picture
    back = np.array([[1, 0, -offset[1]], [0, 1, -offset[0]]], np.float32)
    size = picture.shape[1], picture.shape[0]
    return cv2.warpAffine(picture, back, size, None, cv2.INTER_NEAREST, cv2.BORDER_REPLICATE)


def _relit(cells: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """The cells in the usual light. The median ignores what has come into view."""
    gains = np.sort((usual + 5) / (cells + 5))[:, CELLS**2 // 2, None]
    overall = float(gains.sum()) / len(gains)
    return cells * np.minimum(np.maximum(gains, overall * (1 - TINT)), overall * (1 + TINT))


class Check:
    """Judges one camera's pictures."""

    def __init__(self, limits: Picture) -> None:
        self._limits = limits
        template = limits.template.unpack() / math.prod(limits.template.shape)
        self.look = Look(template, limits.palette.unpack(), limits.texture.unpack(), limits.reach)
        self._flagged = False

    def __call__(self, picture: np.ndarray) -> Verdict:
        """Judge a working picture."""
        verdict = self._judge(self.look.measure(picture), RETURN if self._flagged else 1.0)
        self._flagged = verdict is not None
        return verdict

    def _judge(self, its: Measures, share: float) -> Verdict:
        limits = self._limits
        hidden = its.foreign > max(0.6, limits.most_foreign)  # what then fits best means nothing
        if its.contrast < limits.least_contrast:
            return BLANK, "its picture is uniform; check the lens cap, the light and the exposure"
        if its.grain > share * limits.most_grain:
            reason = f"its picture is noisy ({its.grain:.0f} of 255); check the cable and the light"
        elif its.white > share * limits.most_white:
            reason = f"{its.white:.0%} of its picture is white; check the exposure and the light"
        elif its.moved > share * limits.most_moved and not hidden:
            reason = f"its view has moved by {its.shift} pixels; put the camera back"
        elif share * its.detail < limits.least_detail:
            reason = "its picture is blurred; check the lens and the focus"
        elif its.foreign > share * limits.most_foreign:
            reason = f"{its.foreign:.0%} of its picture is unfamiliar; is it covered or swapped?"
        elif its.match < limits.least_match + (1 - share) / 4:
            reason = "what is fixed in its view is gone; is it covered, turned or swapped?"
        else:
            return None
        return INCONSISTENT, reason


def calibrate(pictures: Sequence[np.ndarray], folds: np.ndarray) -> Picture:
    """Limits from working pictures, each measured against the look of the other folds."""
    tolerated = _tolerated(pictures[0].shape)

    def spread(chosen: np.ndarray, count: int) -> list[np.ndarray]:
        rows = np.flatnonzero(chosen) if chosen.any() else np.arange(len(pictures))
        return [pictures[row] for row in rows[:: math.ceil(len(rows) / count)]]

    looks = {fold: Look.of(spread(folds != fold, 300), tolerated) for fold in np.unique(folds)}

    def measured() -> dict[str, np.ndarray]:
        rows = [looks[fold].measure(picture) for picture, fold in zip(pictures, folds, strict=True)]
        return dict(zip(Measures._fields, np.array(rows).T, strict=True))

    # A camera that swayed in the recordings may sway as far again. One that rides on a base has
    # nothing fixed in view, so its reach is the whole search and it is never found to have moved.
    its = measured()
    reach = max(tolerated, int(np.quantile(its["shift"], 1 - 2 * OUTLIERS)) + tolerated - 1)
    if reach > tolerated:
        for look in looks.values():
            look.reach = reach
        its = measured()
    low = {key: float(np.quantile(values, OUTLIERS)) for key, values in its.items()}
    high = {key: float(np.quantile(values, 1 - OUTLIERS)) for key, values in its.items()}
    look = Look.of(spread(folds >= 0, 600), reach)
    bright = np.quantile([(one > 255 / BRIGHTER).mean() for one in pictures], 1 - OUTLIERS)
    return Picture(
        template=Packed.of(look.template * look.template.size, "<f2"),
        palette=Packed.of(look.palette.round().clip(0, 255), "u1"),
        texture=Packed.of(look.texture, "<f2"),
        reach=look.reach,
        least_contrast=0.25 * low["contrast"],
        least_detail=0.6 * low["detail"],
        least_match=low["match"] - max(0.25, 1 - low["match"]),
        most_grain=math.hypot(1.5 * high["grain"], TOLERATED_NOISE),
        most_white=float(bright) + LEAST_COVER,
        most_moved=max(0.03, 1.5 * high["moved"]),
        most_foreign=max(
            LEAST_COVER + float(np.quantile(its["foreign"], 0.95)),
            min(2 * high["foreign"], SURE_COVER),
        ),
    )
