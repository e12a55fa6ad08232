"""What a camera sees, as the bytes that it would send."""

from collections.abc import Sequence

from world import SCENE  # first, as it tells MuJoCo how to render

# isort: split
import cv2
import mujoco
import numpy as np

WIDTH, HEIGHT = 640, 480
NOISE = 2.5  # standard deviation, in levels of 255
NOISE_SHIFTS = 1 << 20
ENCODINGS = {"front": "bgr8", "side": "yuv422_yuy2"}
CONVERSIONS = {"bgr8": cv2.COLOR_RGB2BGR, "yuv422_yuy2": cv2.COLOR_RGB2YUV_YUY2}

cv2.setNumThreads(0)


class Camera:
    """Software rendering is dear, so the room is drawn once and only what moves is redrawn."""

    def __init__(self, name: str) -> None:
        self.encoding = ENCODINGS[name]
        self._model = mujoco.MjModel.from_xml_path(str(SCENE))
        self._data = mujoco.MjData(self._model)
        self._gl = mujoco.GLContext(WIDTH, HEIGHT)
        self._gl.make_current()
        self._context = mujoco.MjrContext(self._model, mujoco.mjtFontScale.mjFONTSCALE_50)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)
        self._scene, self._options = mujoco.MjvScene(self._model, 100), mujoco.MjvOption()
        self._view = mujoco.MjvCamera()
        self._view.type = mujoco.mjtCamera.mjCAMERA_FIXED
        self._view.fixedcamid = self._model.camera(name).id
        self._pixels = np.empty((HEIGHT, WIDTH, 3), np.uint8)
        self._room = self._draw(mujoco.mjtCatBit.mjCAT_STATIC).copy()
        self._rng = np.random.default_rng()
        noise = self._rng.normal(128, NOISE, self._room.size + NOISE_SHIFTS)
        self._noise = noise.round().astype(np.uint8)

    def capture(self, qpos: Sequence[float]) -> np.ndarray:
        """A noisy frame in this camera's encoding: uint8, height x width x bytes a pixel."""
        self._data.qpos[:] = qpos
        moving = self._draw(mujoco.mjtCatBit.mjCAT_DYNAMIC)  # on black
        rgb = cv2.copyTo(moving, cv2.cvtColor(moving, cv2.COLOR_RGB2GRAY), self._room.copy())
        frame = cv2.cvtColor(cv2.flip(rgb, 0), CONVERSIONS[self.encoding])
        noise = self._noise[self._rng.integers(NOISE_SHIFTS) :][: frame.size]
        return cv2.addWeighted(frame, 1, noise.reshape(frame.shape), 1, -128)

    def close(self) -> None:
        self._context.free()
        self._gl.free()

    def _draw(self, category: int) -> np.ndarray:
        model, data, whole = self._model, self._data, mujoco.MjrRect(0, 0, WIDTH, HEIGHT)
        self._gl.make_current()
        mujoco.mj_fwdPosition(model, data)
        mujoco.mjv_updateScene(model, data, self._options, None, self._view, category, self._scene)
        mujoco.mjr_render(whole, self._scene, self._context)
        mujoco.mjr_readPixels(self._pixels, None, whole, self._context)
        return self._pixels
