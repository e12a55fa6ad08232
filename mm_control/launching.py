"""What the launch files do: run an `mm` command, which starts, restarts and stops the nodes.

`ros2 launch` imports this under ROS's own Python, which has none of the venv's packages.
"""

import asyncio
import posixpath
import shutil
import sys
from functools import partial
from pathlib import Path

from ament_index_python import get_package_prefix
from launch import LaunchContext, LaunchDescription
from launch.actions import (
    DeclareLaunchArgument,
    ExecuteProcess,
    GroupAction,
    IncludeLaunchDescription,
    OpaqueFunction,
    Shutdown,
)
from launch.events.process import ProcessExited

from mm_control.arguments import Arguments

# Given on the command line like arguments, but read by launch itself.
LAUNCH_SETTINGS = {
    "emulate_tty",
    "launch-prefix",
    "launch-prefix-filter",
    "sigkill_timeout",
    "sigterm_timeout",
}


def _is_top_level(context: LaunchContext, file: str) -> bool:
    """Whether `ros2 launch` named this file, which it then includes in a bare description."""
    root = getattr(context.locals.event, "launch_description", LaunchDescription())
    return any(
        isinstance(entity, IncludeLaunchDescription)
        and Path(entity.launch_description_source.location).resolve() == Path(file).resolve()
        for entity in root.entities
    )


def _given(context: LaunchContext, arguments: Arguments, top_level: bool) -> dict[str, str]:
    """Collect what was set. Unknown names are mistakes, unless they can be a parent's own."""
    settings = context.launch_configurations
    names = {argument.split(":=")[0] for argument in context.argv} if top_level else set()
    names = (names - LAUNCH_SETTINGS) | arguments.keys()
    given = {name: value for name, value in settings.items() if name in names}
    if pushed := settings.get("ros_namespace"):  # by a parent's PushRosNamespace
        own = given.get("namespace", arguments["namespace"][0])
        given["namespace"] = posixpath.join(pushed, own).strip("/")
    return given


def _end_launch(event: ProcessExited, context: LaunchContext, top_level: bool) -> Shutdown | None:
    if context.is_shutdown:
        return None
    if event.returncode != 0:
        # launch ignores a process's status, but ends with 1 once its loop has reported an error.
        context.asyncio_loop.call_exception_handler({"message": "mm failed"})
    if event.returncode > 0 and top_level:
        # The only way to another status is to exit just as the service has finished.
        for task in asyncio.all_tasks():
            if getattr(task.get_coro(), "__qualname__", "") == "LaunchService.run_async":
                task.add_done_callback(lambda _: sys.exit(event.returncode))
    return Shutdown(reason="mm ended")


def _start(
    context: LaunchContext, file: str, command: list[str], arguments: Arguments
) -> list[ExecuteProcess]:
    top_level = _is_top_level(context, file)
    mm = Path(get_package_prefix("mm_control"), "bin", "mm")
    words = [f"{name}:={value}" for name, value in _given(context, arguments, top_level).items()]
    # SIGTERM or SIGKILL ends launch without a word to its processes, and the robot would keep
    # moving. This has the kernel tell `mm`.
    tether = ["setpriv", "--pdeathsig", "TERM"] if shutil.which("setpriv") else []
    process = ExecuteProcess(
        cmd=[*tether, str(mm), *command, *words],
        name="mm",
        output="screen",
        additional_env={"PYTHONUNBUFFERED": "1"},
        on_exit=partial(_end_launch, top_level=top_level),
    )
    return [process]


def describe(file: str, command: list[str], arguments: Arguments) -> LaunchDescription:
    """The launch file `file`, which runs `mm COMMAND` with those arguments that were given."""
    declarations = [
        DeclareLaunchArgument(name, default_value=default, description=meaning)
        for name, (default, meaning) in arguments.items()
    ]
    start = OpaqueFunction(function=_start, args=[file, command, arguments])
    # Starting comes first, since a default would look as if it had been given and override a
    # params_file. The group keeps the defaults from a parent's later actions.
    return LaunchDescription([GroupAction([start, *declarations])])
