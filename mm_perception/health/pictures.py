"""`blank` and `inconsistent` for cameras and depth cameras, each against its own healthy pictures.

Every measure cancels the overall light, and none depends on where in the picture an arm or an
object is, so that neither a darker room nor a new pose looks like a fault.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from mm_perception.errors import InputError
from mm_perception.health import pixels
from mm_perception.health.pixels import CELLS, LEVEL
from mm_perception.health.state import BLANK, INCONSISTENT, Verdict
from mm_perception.health.thresholds import Packed, Picture

MAX_PIXELS = 96 * 72  # larger pictures are shrunk for the checks
COLOURS = 32  # remembered for each cell
DARK = 8.0  # of 255: added to the brightness, so that the noise of a black picture is no contrast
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


class Glance(NamedTuple):
    """A picture at the size for the checks, with what several of them need of it."""

    picture: np.ndarray  # float32 [height, width, channel]
    thumbnail: tuple[np.ndarray, float, float]  # see `pixels.thumbnail`
    grain: float
    white: float

    @classmethod
    def of(cls, ready: np.ndarray) -> Self:
        """Of a preprocessed reading."""
        height, width, channels = ready.shape
        if (scale := math.sqrt(MAX_PIXELS / (height * width))) < 1:
            import cv2

            width, height = max(round(width * scale), CELLS), max(round(height * scale), CELLS)
            ready = cv2.resize(ready, (width, height), interpolation=cv2.INTER_AREA)
        picture = ready.reshape(height, width, channels).astype(np.float32, order="C")
        return cls(picture, pixels.thumbnail(picture, 0, 0), *pixels.grain(picture))

    def still(self) -> tuple[np.ndarray, float]:
        """The cells, and the most that noise alone changes any of them by."""
        (cells, gain, _), (height, width, _) = self.thumbnail, self.picture.shape
        return cells, STILL * gain * (self.grain + 1) * CELLS / math.sqrt(height * width)


def _texture(edges: np.ndarray, down: int = 0, across: int = 0) -> np.ndarray:
    return pixels.cells_of(np.abs(edges).reshape(*edges.shape, 1), down, across)[0]


def _tolerated(shape: Sequence[int]) -> int:
    return max(math.floor(TOLERATED_SHIFT * max(shape[:2])), 1)


class Look:
    """One camera's healthy look, against which pictures are measured. See `Picture`."""

    def __init__(
        self, template: np.ndarray, palette: np.ndarray, texture: np.ndarray, reach: int
    ) -> None:
        self.template, self.texture, self.reach = template, texture, reach
        self.palette = palette.astype(np.float32, order="C")
        self._search = SEARCH * _tolerated(template.shape)
        self._templates = pixels.laid_out(template.astype(np.float32), self._search, 0)

    @classmethod
    def of(cls, pictures: Sequence[Glance], reach: int) -> Self:
        """Learn it from pictures, a few of which may have been covered themselves."""
        edges = np.array([pixels.edges_of(its.picture)[0] for its in pictures])
        mean = edges.mean(0)
        template = mean / (edges.var(0) + 0.05)
        template /= (template * mean).sum() + 1e-3
        texture = FLAT * np.quantile([_texture(one) for one in edges], 2 * OUTLIERS, axis=0)
        cells = np.array([its.thumbnail[0] for its in pictures])
        usual = np.median(cells, axis=0)
        cells = np.array([pixels.relit(one, usual) for one in cells])
        oddness = np.abs(cells - usual).mean((1, 2))
        cells = cells[oddness <= np.quantile(oddness, 1 - OUTLIERS)]
        # Each cell takes, in turn, the colour that is furthest from those it has.
        palette, distances = [usual], np.abs(cells - usual[None]).max(1)
        while len(palette) < COLOURS:
            palette.append(cells[distances.argmax(0), :, np.arange(CELLS**2)].T)
            distances = np.minimum(distances, np.abs(cells - palette[-1]).max(1))
        return cls(template, np.array(palette), texture, reach)

    def measure(self, its: Glance) -> Measures:
        """The measures of a picture."""
        edges, detail, brightness = pixels.edges_of(its.picture)
        reach = min(self.reach, self._search)
        match, offset, moved, shift = pixels.fitted(edges, self._templates, self._search, reach)
        cells, _, spread = pixels.thumbnail(its.picture, *offset) if any(offset) else its.thumbnail
        unfamiliar = pixels.unfamiliar(pixels.relit(cells, self.palette[0]), self.palette, FOREIGN)
        unfamiliar |= _texture(edges, *offset) < self.texture
        contrast = spread / LEVEL * brightness / (brightness + DARK)
        foreign = np.count_nonzero(unfamiliar) / CELLS**2
        return Measures(contrast, its.grain, its.white, detail, match, moved, shift, foreign)


class Check:
    """Judges one camera's pictures."""

    def __init__(self, limits: Picture, shape: tuple[int, ...]) -> None:
        self._limits, self._flagged = limits, False
        blank = Glance.of(np.zeros(shape, np.float32))
        *sides, channels = blank.picture.shape
        stored = [*limits.template.shape, *limits.palette.shape[1:], *limits.texture.shape]
        if stored != [*sides, channels, CELLS**2, CELLS**2]:  # the compiled loops check no bounds
            raise InputError(
                "The bundle is damaged: its health thresholds do not fit its cameras. Copy or "
                "train the bundle again."
            )
        template = limits.template.unpack() / math.prod(sides)
        self.look = Look(template, limits.palette.unpack(), limits.texture.unpack(), limits.reach)
        self.look.measure(blank)  # loads the compiled loops before the first reading

    def __call__(self, picture: Glance) -> Verdict:
        """Judge a picture."""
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


def calibrate(pictures: Sequence[Glance], folds: np.ndarray) -> Picture:
    """Limits from pictures, each measured against the look of the other folds."""
    tolerated = _tolerated(pictures[0].picture.shape)

    def spread(chosen: np.ndarray, count: int) -> list[Glance]:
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
    bright = np.quantile([(p.picture > 255 / BRIGHTER).mean() for p in pictures], 1 - OUTLIERS)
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
