"""A robot's rig, prerecorded readings for it, and untrained models that act on them."""

import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np

import mm_sim
from mm_perception.data.episodes import Episodes
from mm_perception.rig import Rig
from mm_perception.session import Session

if TYPE_CHECKING:
    from mm_control.learn.eager import Eager

VIEWS = "left", "right", "wrist"
NOISE = 2  # of 255, so that no two pictures are the same
LAPS = 3  # of the readings, on which health is calibrated


@dataclass(frozen=True)
class Scene:
    """It lives in a folder, so that other processes can open it."""

    folder: Path

    @classmethod
    def record(cls, folder: Path, size: tuple[int, int], cameras: int = 3, rate: int = 30) -> Self:
        """Metaworld's expert at work and then backwards, which makes a loop with no jump."""
        simulated = Rig.load("metaworld").model_dump(exclude_none=True)
        hand = simulated["sensors"]["hand"]["names"]
        simulated["sensors"] |= {view: {"kind": "camera", "size": size} for view in VIEWS}
        with mm_sim.make(Rig.model_validate(simulated)) as world:
            ticks, over = [world.reset(seed=0)[0]], False
            while not over:
                readings, _, ended, truncated, _ = world.step(world.expert())
                ticks, over = [*ticks, readings], ended or truncated
        ticks, rng = ticks + ticks[-2:0:-1], np.random.default_rng(0)
        ready = {"hand": np.stack([tick["hand"] for tick in ticks])}
        sensors = {"hand": {"kind": "joints", "names": hand, "required": True}}
        for number in range(cameras):
            pictures = np.stack([tick[VIEWS[number % len(VIEWS)]] for tick in ticks])
            noisy = pictures + rng.integers(-NOISE, NOISE + 1, pictures.shape)
            ready[f"camera{number}"] = noisy.clip(0, 255).astype(np.uint8)
            sensors[f"camera{number}"] = {"kind": "camera", "size": size}
        space = cls(folder).namespace
        arm = {"kind": "twist", "names": hand[:3], "topic": f"{space}/command"}
        rig = Rig.model_validate(
            {
                "rate": rate,
                "sensors": {n: its | {"topic": f"{space}/{n}"} for n, its in sensors.items()},
                "actions": {"arm": arm | {"low": [-9] * 3, "high": [9] * 3, "max_rate": [1e6] * 3}},
                "trust": {"always": [list(sensors), list(sensors)[:-1]]},
            }
        )
        folder.mkdir()
        Session(folder).keep_rig(rig)
        np.savez(folder / "readings.npz", allow_pickle=False, **ready)
        return cls(folder)

    @property
    def namespace(self) -> str:
        """That of its topics, which no other scene has."""
        return f"/bench_{zlib.crc32(bytes(self.folder)):x}"

    def rig(self) -> Rig:
        """A hand, and the cameras."""
        return Session(self.folder).rig()

    def readings(self) -> dict[str, np.ndarray]:
        """Each sensor's, at the size of its encoder."""
        with np.load(self.folder / "readings.npz") as file:
            return dict(file)

    def ticks(self) -> list[dict[str, np.ndarray]]:
        """The same, as `Agent.step` takes them."""
        ready = self.readings()
        return [dict(zip(ready, its, strict=True)) for its in zip(*ready.values(), strict=True)]

    def bundle(self, method: str, encoder: str) -> Path:
        """The folder of an untrained one, with every health check. It is made when first asked."""
        if not (folder := self.folder / f"{method}-{encoder}").exists():
            from mm_control.learn.eager import Eager
            from mm_perception.health.calibration import calibrate

            ready = {name: np.concatenate([its] * LAPS) for name, its in self.readings().items()}
            model, count = Eager(self.rig(), method, encoder), len(ready["hand"])
            bundle = model.export(self.readings(), folder.with_suffix(".pt"))
            still, present = np.zeros((count, 3), np.float32), np.ones(count, bool)
            episodes = Episodes(
                ready, dict.fromkeys(ready, present), still, still, still[:, :0], np.arange(count)
            )
            calibrate(bundle, episodes).save(folder)
        return folder

    def eager(self, method: str, encoder: str) -> "Eager":
        """The model of that bundle, in torch."""
        from mm_control.learn.eager import Eager

        model = Eager(self.rig(), method, encoder)
        model.load(self.folder / f"{method}-{encoder}.pt")
        return model
