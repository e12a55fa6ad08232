"""Checks of this machine: the provider, rendering and shared memory."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from onnxruntime.datasets import get_example

from mm_control import dds
from mm_control.doctor.findings import FAULT, OK, WARNING, Finding
from mm_perception.bundle import Bundle
from mm_perception.errors import InputError
from mm_perception.perception import Perception
from mm_perception.runtime import Graph

NVIDIA = Path("/dev/nvidiactl")
TO_DRAW = 60  # seconds

# A broken OpenGL driver can abort its process, so this runs in one of its own.
_DRAW = """
from mm_sim.rendering import NO_OPENGL, Renderer, mujoco
from OpenGL import GL

scene = '<camera name="eye" pos="0 0 3"/><geom size="0.5"/>'
model = mujoco.MjModel.from_xml_string(f"<mujoco><worldbody>{scene}</worldbody></mujoco>")
data = mujoco.MjData(model)
mujoco.mj_forward(model, data)
renderer = Renderer(model, (32, 32), quick=False)
if not renderer.draw(data, "eye", (32, 32)).any():
    raise SystemExit(NO_OPENGL.format("its pictures are black"))
print(GL.glGetString(GL.GL_RENDERER).decode())
"""


def provider(bundle: Bundle | None) -> Finding:
    """Run the bundle's networks, or else a sample graph, and see where they ran."""
    sample = Path(get_example("sigmoid.onnx")).read_bytes()
    try:
        if bundle:
            used = Perception(bundle, "auto").provider
            for graph_bytes in bundle.graphs.values():
                Graph(graph_bytes, "auto")
        else:
            used = Graph(sample, "auto").provider
    except InputError as error:
        return Finding("provider", FAULT, str(error))
    level, message = OK, f"Networks run on {used}."
    try:
        Graph(sample, "cuda")
    except InputError as error:
        level = WARNING if NVIDIA.exists() else OK  # a GPU that lies idle, or none at all
        message += f" {error}".removesuffix(" Use cpu or auto.")
    return Finding("provider", level, message, {"provider": used})


def rendering(*, needed: bool) -> Finding:
    """Draw one picture as a simulated world would."""
    try:
        drawn = subprocess.run(
            [sys.executable, "-P", "-c", _DRAW], capture_output=True, text=True, timeout=TO_DRAW
        )
    except subprocess.TimeoutExpired:
        trouble = f"it drew nothing in {TO_DRAW} s"
    else:
        if not drawn.returncode:
            renderer = drawn.stdout.strip().rpartition("\n")[2]
            return Finding("rendering", OK, f"MuJoCo draws on {renderer}.", {"renderer": renderer})
        lines = drawn.stderr.splitlines() or [f"it ended with status {drawn.returncode}"]
        trouble = next((line for line in lines if "MuJoCo cannot draw on" in line), lines[-1])
    _, known, rest = trouble.partition("MuJoCo cannot draw")
    message = known + rest or f"MuJoCo cannot draw ({trouble}). Check the graphics driver."
    if (backend := os.environ.get("MUJOCO_GL", "egl")) != "egl":
        message += f" Or unset MUJOCO_GL, which is {backend!r}."
    if not needed:
        return Finding("rendering", WARNING, f"{message} Only simulation needs it.")
    return Finding("rendering", FAULT, message)


def shared_memory(*, needed: bool, folder: Path = dds.SHARED_MEMORY) -> Finding:
    """See whether our DDS profile fits. It is `needed` for a robot's large pictures."""
    free = shutil.disk_usage(folder).free if os.access(folder, os.W_OK) else 0
    level, message = OK, f"{folder} has {free // 2**20} MB free."
    if free < dds.NEEDED_BYTES:
        level = FAULT if needed else WARNING
        message += (
            f" With under {dds.NEEDED_BYTES // 2**20} MB, DDS loses large pictures. In Docker, "
            "pass --shm-size=512m; elsewhere, free some or mount it larger."
        )
    return Finding("shared memory", level, message, {"free_bytes": free})
