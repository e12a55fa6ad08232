"""Any Metaworld task, seen by three cameras and the hand's own position and opening.

The object's and the goal's position are in no reading: with them, cameras would be needless.
"""

import warnings

import numpy as np
from gymnasium import spaces

from mm_perception.errors import InputError, check_known
from mm_perception.rig import Rig
from mm_sim.rendering import Aim, Renderer
from mm_sim.world import World

# isort: split
import mujoco
from metaworld.env_dict import ALL_V3_ENVIRONMENTS
from metaworld.policies import ENV_POLICY_MAP

TASKS = tuple(name.removesuffix("-v3") for name in ALL_V3_ENVIRONMENTS)
SIMULATOR_RATE = 80
SIMULATOR_STEPS = 200  # an episode
HAND = ("x", "y", "z", "opening")  # metres; 0 (closed) to 1
ACTIONS = [("twist", 3), ("gripper", 1)]
WORKSPACE = (0.0, 0.72, 0.13)

# Sensor name: the Metaworld camera that is used for it. The two fixed ones keep their stock
# positions but are aimed and zoomed, since the stock views show the puck 2 pixels wide.
CAMERAS = {"left": "corner", "right": "corner4", "wrist": "behindGripper"}
ONLOOKER, ONLOOKER_SIZE = "corner2", (400, 300)
AIMS = {
    "corner": Aim((-1.1, -0.4, 0.6), WORKSPACE, 0.28),
    "corner4": Aim((0.75, 0.075, 0.7), WORKSPACE, 0.28),
    ONLOOKER: Aim((0.95, 1.35, 0.6), (0.0, 0.66, 0.17), 0.33),
}


class Metaworld(World):
    """An episode ends at its first success, or after 200 simulator steps."""

    KEYS = ("task",)
    HAS_EXPERT, LIGHT, REWARDS_GO_ON = True, False, True
    AT_ONCE = 8  # each takes a few hundred MB

    def __init__(self, rig: Rig) -> None:
        super().__init__(rig)
        task = rig.world.task if rig.world else None
        check_known("Metaworld task", task, TASKS)
        _check(rig)
        self.action_space = spaces.Box(-1.0, 1.0, (4,), np.float32)
        self.observation_space = spaces.Dict(  # type: ignore[assignment]
            [
                (name, spaces.Box(0, 255, sensor.shape, np.uint8))
                if name in CAMERAS
                else (name, spaces.Box(-2.0, 2.0, sensor.shape, np.float32))
                for name, sensor in rig.sensors.items()
            ]
        )
        self._repeat = round(SIMULATOR_RATE / rig.rate)
        self._expert = ENV_POLICY_MAP[f"{task}-v3"]()
        self.task = ALL_V3_ENVIRONMENTS[f"{task}-v3"]()
        # Metaworld ignores reset's seed and offers 50 frozen placements. These draw a new one
        # from `task.np_random` at each reset, and show the expert the goal.
        self.task._set_task_called, self.task._freeze_rand_vec = True, False
        self.task.seeded_rand_vec, self.task._partially_observable = True, False
        vars(self.task).pop("sawyer_observation_space", None)
        model = self.task.model
        for camera, aim in AIMS.items():
            aim.apply(model, camera)
        self._layout = model.body_pos.copy(), model.site_pos.copy()
        self._sizes = {
            name: (sensor.shape[1], sensor.shape[0])
            for name, sensor in rig.sensors.items()
            if name in CAMERAS
        }
        width, height = np.max([(1, 1), *self._sizes.values()], axis=0).tolist()
        self._cameras = Renderer(model, (width, height), quick=True)
        self._onlooker: Renderer | None = None
        self._state = np.zeros(0)  # Metaworld's own observation

    def begin(self, seed: int | None) -> None:
        """Draw a new placement."""
        model, data = self.task.model, self.task.data
        # Tasks move fixtures in the model itself, so one episode would colour the next.
        model.body_pos, model.site_pos = self._layout
        mujoco.mj_resetData(model, data)
        self.task.np_random = self.np_random
        self._state, _ = self.task.reset()
        mujoco.mj_forward(model, data)  # or the goal is drawn where it last was

    def advance(self, action: np.ndarray) -> tuple[float, bool, bool, bool]:
        """Apply the hand's velocity and the grip, each from -1 to 1, for one tick."""
        total, success = 0.0, False
        for _ in range(self._repeat):
            self._state, reward, _, _, info = self.task.step(action.clip(-1, 1))
            total, success = total + float(reward), success or bool(info["success"])
        truncated = self.task.curr_path_length >= SIMULATOR_STEPS
        return total, success, truncated, success

    def read(self, name: str) -> np.ndarray:
        """A camera's picture, or the hand."""
        if name in CAMERAS:
            return self._cameras.draw(self.task.data, CAMERAS[name], self._sizes[name])
        return self._state[:4].astype(np.float32)

    def field_of_view(self, name: str) -> float | None:
        """A camera's vertical angle."""
        if name not in CAMERAS:
            return None
        return float(np.radians(self.task.model.camera(CAMERAS[name]).fovy[0]))

    def expert(self) -> np.ndarray:
        """Metaworld's scripted policy for this task."""
        with warnings.catch_warnings(action="ignore"):  # it warns whenever it needs clipping
            action: np.ndarray = self._expert.get_action(self._state.copy())
        return action.clip(-1, 1).astype(np.float32)

    def privileged_state(self) -> np.ndarray:
        """The object, the goal, and the object as seen from the hand."""
        hand, thing, goal = self._state[:3], self._state[4:7], self._state[-3:]
        return np.concatenate([thing, goal, thing - hand], dtype=np.float32)

    def render(self) -> np.ndarray:
        """The scene from the side, with shadows and full meshes."""
        self._onlooker = self._onlooker or Renderer(self.task.model, ONLOOKER_SIZE, quick=False)
        return self._onlooker.draw(self.task.data, ONLOOKER, ONLOOKER_SIZE)

    def close(self) -> None:
        """Free the renderers."""
        self._cameras.close()
        if self._onlooker:
            self._onlooker.close()


def _check(rig: Rig) -> None:
    if rig.rate not in (SIMULATOR_RATE / repeat for repeat in (1, 2, 4, 5, 8, 10)):
        raise InputError(f"Metaworld cannot tick at {rig.rate} Hz. Use 80, 40, 20, 16, 10 or 8.")
    for name, sensor in rig.sensors.items():
        check_known("sensor", name, [*CAMERAS, "hand"], "Metaworld")
        if name in CAMERAS and sensor.kind != "camera":
            raise InputError(f"Metaworld's sensor {name!r} is {{kind: camera}}. Say so in the rig.")
        if name == "hand" and (sensor.kind != "vector" or getattr(sensor, "names", ()) != HAND):
            raise InputError(
                f"Metaworld's sensor 'hand' is {{kind: vector, names: [{', '.join(HAND)}]}}. "
                "Say so in the rig."
            )
    if [(group.kind, len(group.names)) for group in rig.actions.values()] != ACTIONS:
        raise InputError(
            "Metaworld's actions are a twist of 3 values, then a gripper of 1. Say so in the rig."
        )
