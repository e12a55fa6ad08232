"""What the learners share around a fit: its batches of episodes, its progress and its curves."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.tensorboard import SummaryWriter

from mm_control import workers
from mm_control.learn.work import curves_folder
from mm_control.recipe import Recipe
from mm_perception.data.episodes import Episodes
from mm_perception.errors import InputError
from mm_perception.fusion import checked_options
from mm_perception.fusion.fit import Fit, Resident, best_device
from mm_perception.fusion.method import Losses, Method, Options

LOG_EVERY = 20  # steps


class Drawn(NamedTuple):
    """Training windows, as `Method.unroll` takes them."""

    readings: dict[str, Tensor]
    present: Tensor
    sent: Tensor
    rows: np.ndarray  # [time, batch], of the ticks that get a latent


def options(recipe: Recipe) -> Options:
    """The recipe's `fusion`, checked. It is frozen under a learner that cannot train it."""
    checked, learner = checked_options(recipe.fusion), recipe.policy.learner
    if learner in ("imitation", "ppo"):
        return checked
    if recipe.fusion.get("supervised"):
        raise InputError(
            f"{learner} learns from stored latents, so it cannot train the fusion. Use "
            "policy.learner=ppo, or fusion.supervised=false."
        )
    return checked.model_copy(update={"supervised": False})


def windows(episodes: Episodes, method: Method, ticks: int) -> Callable[[], Drawn]:
    """What draws windows of about so many ticks in all, with torch's random numbers."""
    starts, device = episodes.window_starts(method.window), best_device()
    if not starts.size:
        raise InputError(f"No episode has the {method.window} ticks that memory trains on.")
    readings = Resident({name: episodes.readings[name] for name in method.rig.sensors})

    def draw() -> Drawn:
        drawn = torch.randint(len(starts), (max(ticks // method.window, 2),)).numpy()
        rows, inside = episodes.windows(starts[drawn], method.window, method.lead)
        present = np.stack([episodes.present[n][rows] & inside for n in method.rig.sensors], -1)
        return Drawn(
            readings[rows],
            torch.from_numpy(present).to(device),
            torch.from_numpy(episodes.sent[rows]).to(device),
            rows[method.lead :],
        )

    return draw


def run(
    fit: Fit,
    until: int,
    losses: Callable[[], Losses],
    what: str,
    scores: Callable[[], dict[str, float]] = dict,
) -> None:
    """Fit up to that step, showing the progress and logging losses and scores for TensorBoard."""
    with (
        workers.progress(
            f"{what}, on the {best_device().type.upper()}", until, fit.step
        ) as advance,
        SummaryWriter(str(curves_folder(fit.checkpoint)), purge_step=fit.step) as curves,
    ):

        def logged() -> Losses:
            terms = losses()
            if fit.step % LOG_EVERY == 0:
                for name, value in (
                    {f"loss/{n}": x.item() for n, x in terms.items()} | scores()
                ).items():
                    curves.add_scalar(name, value, fit.step)
            return terms

        fit.run(until, logged, advance)
