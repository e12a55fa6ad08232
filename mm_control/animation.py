"""The demo's animation. The run is replayed from its seeds and commands, and drawn well.

Drawing at this quality takes a tenth of a second a picture, too long for the running world.
"""

from bisect import bisect
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

import mm_sim
from mm_control import workers
from mm_perception.files import replacing
from mm_perception.rig import Rig

BEFORE, AFTER = 0.25, 1.15  # seconds shown around the start of each phase
EVERY, FRAME_MS = 2, 90  # steps from frame to frame, and its time: about half speed
TILE, BAR = 100, 34  # pixels
PAPER, INK, GOOD, BAD = "#16181d", "#f2f2f2", "#5fd38a", "#ff8266"

Heard = Sequence[tuple[float, Any]]  # (steady time, message)


def write(
    out: Path, rig: Rig, steps: Heard, latents: Heard, phases: Sequence[tuple[float, str]]
) -> None:
    """Write a GIF of the moments around each phase's start, given as (steady time, title)."""
    starts, latent_times = [at for at, _ in phases], [at for at, _ in latents]
    first = next(index for index, (_, step) in enumerate(steps) if step.step == 0)
    shown = {
        index
        for index, (at, _) in enumerate(steps)
        if index >= first
        and index % EVERY == 0
        and any(-BEFORE <= at - start <= AFTER for start in starts)
    }
    world, frames = mm_sim.make(rig), []
    with workers.progress("Drawing the animation", len(shown)) as advance:
        for index in range(first, max(shown) + 1):
            at, step = steps[index]
            world.plugged = rig.optional if index in shown else ()
            if step.step:
                readings, *_ = world.step(np.asarray(step.applied))
            else:
                readings, _ = world.reset(seed=step.seed)
            if index in shown:
                latent = latents[min(bisect(latent_times, at), len(latents) - 1)][1]
                title = phases[max(bisect(starts, at) - 1, 0)][1]
                frames.append(_frame(world.render(), readings, latent.used, title, latent.trusted))
                advance(1)
    world.close()
    sample = np.vstack([np.asarray(frame) for frame in frames[:: len(frames) // 12 + 1]])
    palette = Image.fromarray(sample).quantize(255, Image.Quantize.MAXCOVERAGE, kmeans=2)
    frames = [frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames]
    with replacing(out) as file:
        frames[0].save(
            file, "GIF", save_all=True, append_images=frames[1:], duration=FRAME_MS, loop=0
        )


def _frame(
    scene: np.ndarray,
    pictures: Mapping[str, np.ndarray],
    used: Collection[str],
    title: str,
    moving: bool,
) -> Image.Image:
    height, width, _ = scene.shape
    frame = Image.new("RGB", (width + TILE, height + BAR), PAPER)
    frame.paste(Image.fromarray(scene), (0, BAR))
    draw = ImageDraw.Draw(frame)
    large, small = ImageFont.load_default(17), ImageFont.load_default(13)
    draw.text((10, BAR / 2), title, INK, large, "lm")
    state, colour = ("guard: armed", GOOD) if moving else ("guard: holding", BAD)
    draw.text((frame.width - 10, BAR / 2), state, colour, large, "rm")
    for row, (name, picture) in enumerate(pictures.items()):
        top = BAR + row * TILE
        if name in used:
            frame.paste(Image.fromarray(picture).resize((TILE - 2, TILE - 2)), (width + 2, top + 1))
        else:
            draw.text((width + TILE / 2, top + TILE / 2), "unplugged", BAD, small, "mm")
        draw.text(
            (width + 7, top + TILE - 6), name, INK, small, "ls", stroke_width=1, stroke_fill=PAPER
        )
    return frame
