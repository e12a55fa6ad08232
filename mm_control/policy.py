"""The trained policy: a latent in, the wanted action out."""

from collections.abc import Collection

import numpy as np

from mm_perception.bundle import Bundle
from mm_perception.runtime import Graph

NO_ACTION = np.zeros(0)
FADE = 0.3  # seconds in which an old chunk's weight falls to 1/e


class Policy:
    """A bundle's policy graph. The control node and `Agent` both run this.

    The graph gives a chunk: the actions of this tick and perhaps of the next ones. The action is
    the weighted mean of what the recent chunks say of this tick, which is smoother than any one.
    For a discrete action it gives a score for each choice, and the best is taken.
    """

    def __init__(self, bundle: Bundle, provider: str = "auto") -> None:
        bundle.check_acts()
        self._graph = Graph(bundle.graphs["policy"], provider)
        self._shape, self._size = self._graph.shapes["latent"], bundle.rig.action_size
        self._discrete = bool(bundle.rig.choices)
        length = self.chunks(np.zeros((1, *self._shape), np.float32)).shape[1]
        self._weights = np.exp(-np.arange(length) / (FADE * bundle.rig.rate))
        self.forget()

    def chunks(self, latents: np.ndarray) -> np.ndarray:
        """[batch, tick, action] for latents [batch, latent]."""
        output = self._graph({"latent": latents})[0]
        if self._discrete:
            output = np.where(np.isfinite(output).all(1), output.argmax(1), np.nan)
        return output.reshape(len(latents), -1, self._size)

    def forget(self) -> None:
        """Drop the queued chunks, as at a new episode or on arming."""
        self._queue: list[tuple[np.ndarray, set[str]]] = []  # what is left of each; its sensors

    def __call__(
        self, latent: np.ndarray | None, used: Collection[str], *, trusted: bool
    ) -> np.ndarray:
        """This tick's action, which is empty if there is no latent to act on."""
        if latent is None or latent.shape != self._shape:
            self.forget()
            return NO_ACTION
        # What a sensor helped to plan leaves with it, since it may have been wrong already.
        self._queue = [
            (rest[1:], by) for rest, by in self._queue if len(rest) > 1 and by <= {*used}
        ]
        self._queue.append((self.chunks(latent[None])[0].astype(np.float64), {*used}))
        action: np.ndarray = self._queue[0][0][0]
        if len(self._queue) > 1:
            weights = self._weights[[len(self._weights) - len(rest) for rest, _ in self._queue]]
            action = weights @ [rest[0] for rest, _ in self._queue] / weights.sum()
        if not (trusted and np.isfinite(action).all()):
            self.forget()
        return action
