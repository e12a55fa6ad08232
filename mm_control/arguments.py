"""The arguments of `mm run` and `transfer.launch.py`.

`ros2 launch` imports this under ROS's own Python, so it uses the standard library alone.
"""

ARGUMENTS: dict[str, tuple[str, str]] = {  # name: (default, meaning)
    "bundle": ("metaworld", "A shipped bundle's name, or a bundle's folder"),
    "rig": ("", "A rig file that binds the bundle to this robot; by default the bundle's own"),
    "sensors": ("", "The sensors to start with, separated by commas; by default all"),
    "seed": ("0", "Simulation: the first episode's seed"),
    "episodes": ("0", "Simulation: stop after so many; 0 for never"),
    "pace": ("realtime", "Simulation: realtime (the world does not wait) or lockstep"),
    "console": ("0", "The web console's port; this version has none, so only 0 is taken"),
    "provider": ("auto", "Where ONNX Runtime runs: auto, cpu or cuda"),
    "role": ("all", "Which nodes to start: all, robot (sensors and guard) or compute (the rest)"),
    "namespace": ("mm", "The ROS namespace of every node"),
    "params_file": ("", "A ROS parameter file for the nodes"),
    "use_sim_time": ("false", "Stamp messages by /clock, which the simulator then publishes"),
}
