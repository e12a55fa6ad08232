"""Pictures of a MuJoCo scene with no display, drawn quickly or drawn well."""

import atexit
import copy
import math
import os
import weakref
from dataclasses import dataclass

import numpy as np

from mm_perception.errors import InputError

NO_OPENGL = (
    "MuJoCo cannot draw on this machine ({}). On Debian or Ubuntu: "
    "apt-get install libegl1 libgl1 libopengl0 libegl-mesa0 libgl1-mesa-dri."
)

os.environ.setdefault("MUJOCO_GL", "egl")
os.environ.setdefault("LP_NUM_THREADS", "0")  # Mesa's threads only slow small pictures down
try:
    import mujoco

    if os.environ["MUJOCO_GL"] == "egl":  # also when mujoco was imported first, and chose a window
        from mujoco.egl import GLContext
    else:
        from mujoco.gl_context import GLContext
except (ImportError, AttributeError, RuntimeError) as error:
    raise InputError(NO_OPENGL.format(error)) from None

QUICK_FACES = 1000  # a mesh; at 300 the arm has holes
MAX_GEOMS = 1000
HIDDEN_GROUP = 5
MESH_SLACK = 0.005  # metres by which a simplified mesh may leave its box


@dataclass(frozen=True)
class Aim:
    """Where a fixed camera stands, and the ball that fills its picture. Metres."""

    position: tuple[float, float, float]
    target: tuple[float, float, float]
    radius: float

    def apply(self, model: mujoco.MjModel, camera: str) -> None:
        """Move one of the model's fixed cameras here, upright."""
        back = np.subtract(self.position, self.target)
        distance = np.linalg.norm(back)
        right = np.cross((0, 0, 1), back)
        axes = np.array([right, np.cross(back, right), back])
        axes /= np.linalg.norm(axes, axis=1, keepdims=True)
        view = model.camera(camera)
        view.pos = self.position
        view.fovy = np.degrees(2 * np.arctan(self.radius / distance))
        mujoco.mju_mat2Quat(view.quat, axes.T.ravel())


class Renderer:
    """Draws a model's cameras, at up to `size` (width, height) pixels.

    A quick renderer gives up shadows, reflections, anti-aliasing and mesh detail. Only its own
    copy of the model is simplified, so the physics stays as it is.
    """

    def __init__(self, model: mujoco.MjModel, size: tuple[int, int], *, quick: bool) -> None:
        try:
            self._gl = GLContext(*size)
        except (ImportError, RuntimeError) as error:
            raise InputError(NO_OPENGL.format(error)) from None
        self._gl.make_current()
        drawn = copy.copy(model)
        drawn.vis.global_.offwidth, drawn.vis.global_.offheight = size
        self._model, self._culls = model, quick  # what is out of sight may still cast a shadow
        self._meshes = np.flatnonzero(model.geom_type == mujoco.mjtGeom.mjGEOM_MESH)
        self._scene = mujoco.MjvScene(model, MAX_GEOMS)
        self._scene.flags[mujoco.mjtRndFlag.mjRND_CULL_FACE] = False  # the arm's meshes have gaps
        if quick:
            _simplify(drawn)
            self._scene.flags[mujoco.mjtRndFlag.mjRND_SHADOW] = False
            self._scene.flags[mujoco.mjtRndFlag.mjRND_REFLECTION] = False
        self._context = mujoco.MjrContext(drawn, mujoco.mjtFontScale.mjFONTSCALE_50)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)
        self.close = weakref.finalize(self, _free, self._gl, self._context)
        atexit.register(self.close)  # ahead of the handler with which MuJoCo shuts EGL down
        self._options = mujoco.MjvOption()
        self._camera = mujoco.MjvCamera()
        self._camera.type = mujoco.mjtCamera.mjCAMERA_FIXED

    def draw(self, data: mujoco.MjData, camera: str, size: tuple[int, int]) -> np.ndarray:
        """What the camera sees: uint8 RGB, height x width x 3."""
        self._gl.make_current()
        self._camera.fixedcamid = self._model.camera(camera).id
        everything, groups = mujoco.mjtCatBit.mjCAT_ALL, self._model.geom_group
        kept = groups.copy()
        if self._culls:
            groups[self._out_of_sight(data, size)] = HIDDEN_GROUP
        mujoco.mjv_updateScene(
            self._model, data, self._options, None, self._camera, everything, self._scene
        )
        groups[:] = kept
        viewport = mujoco.MjrRect(0, 0, *size)
        mujoco.mjr_render(viewport, self._scene, self._context)
        picture = np.empty((size[1], size[0], 3), np.uint8)
        mujoco.mjr_readPixels(picture, None, viewport, self._context)
        return picture[::-1].copy()  # OpenGL's first row is the lowest

    def _out_of_sight(self, data: mujoco.MjData, size: tuple[int, int]) -> np.ndarray:
        """The meshes whose boxes lie wholly beyond one side of the view. MuJoCo would draw them."""
        model, camera, meshes = self._model, self._camera.fixedcamid, self._meshes
        up = math.tan(math.radians(model.cam_fovy[camera]) / 2)
        right = up * size[0] / size[1]
        sides = np.array([(1, -1, 0, 0), (0, 0, 1, -1), (right, right, up, up)])
        outwards = data.cam_xmat[camera].reshape(3, 3) @ sides
        local = data.geom_xmat[meshes].reshape(-1, 3, 3).swapaxes(1, 2) @ outwards
        boxes = model.geom_aabb[meshes, None]
        nearest = (boxes[..., :3] @ local - boxes[..., 3:] @ abs(local))[:, 0]
        nearest += (data.geom_xpos[meshes] - data.cam_xpos[camera]) @ outwards
        hidden: np.ndarray = meshes[(nearest > MESH_SLACK).any(1)]
        return hidden


def _free(gl: GLContext, context: mujoco.MjrContext) -> None:
    # MuJoCo frees its textures in whichever OpenGL context is current, even another renderer's.
    gl.make_current()
    context.free()
    gl.free()


def _simplify(model: mujoco.MjModel) -> None:
    import fast_simplification

    quality = model.vis.quality
    quality.offsamples, quality.shadowsize = 0, 0
    quality.numslices, quality.numstacks, quality.numquads = 8, 4, 1
    for mesh in range(model.nmesh):
        if model.mesh_facenum[mesh] <= QUICK_FACES or model.mesh_texcoordnum[mesh]:
            continue
        points = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
        normals = model.mesh_normal[model.mesh_normaladr[mesh] :][: model.mesh_normalnum[mesh]]
        first_face = model.mesh_faceadr[mesh]
        faces = model.mesh_face[first_face:][: model.mesh_facenum[mesh]]
        new_points, new_faces = fast_simplification.simplify(
            points, faces, target_count=QUICK_FACES
        )
        if len(new_points) > len(normals):
            continue
        corners = new_points[new_faces]
        outwards = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
        new_normals = np.zeros_like(new_points)
        np.add.at(new_normals, new_faces, outwards[:, None])
        new_normals /= np.linalg.norm(new_normals, axis=1, keepdims=True) + 1e-20
        points[: len(new_points)], normals[: len(new_points)] = new_points, new_normals
        faces[: len(new_faces)] = new_faces
        model.mesh_facenormal[first_face:][: len(new_faces)] = new_faces
        model.mesh_facenum[mesh] = len(new_faces)
