"""The arguments of `mm run` and `mm motion live`, and of their launch files.

`ros2 launch` imports this under ROS's own Python, so it uses the standard library alone.
"""

Arguments = dict[str, tuple[str, str]]  # name: (default, meaning)

CONSOLE_PORT = 8642

# An included launch file inherits its parent's arguments, so none is called `host` or `port`.
_PAGE: Arguments = {
    "vr_port": ("8643", "The VR page's port"),
    "vr_host": ("localhost", "Its address; any other opens it to the network, by TLS and a token"),
    "vr_certificate": ("", "Its PEM certificate; by default a self-signed one"),
    "vr_key": ("", "That certificate's key, unless it is in the same file"),
}

ARGUMENTS: Arguments = {
    "bundle": ("metaworld", "A shipped bundle's name, or a bundle's folder"),
    "rig": ("", "A rig file that binds the bundle to this robot; by default the bundle's own"),
    "sensors": ("", "The sensors to start with, separated by commas; by default all"),
    "seed": ("0", "Simulation: the first episode's seed"),
    "episodes": ("0", "Simulation: stop after so many; 0 for never"),
    "pace": ("realtime", "Simulation: realtime (the world does not wait) or lockstep"),
    "console": (str(CONSOLE_PORT), "The web console's port, on loopback; 0 for none"),
    "provider": ("auto", "Where ONNX Runtime runs: auto, cpu or cuda"),
    "role": ("all", "Which nodes to start: all, robot (sensors and guard) or compute (the rest)"),
    "robots": ("", "A team: the robots whose perception and control start here; by default all"),
    "communication": ("", "A team: the chance that a message arrives, or a matrix or a scheme"),
    "namespace": ("mm", "The ROS namespace of every node"),
    "params_file": ("", "A ROS parameter file for the nodes"),
    "use_sim_time": ("false", "Stamp messages by /clock, which the simulator then publishes"),
    "teleop": ("off", "The VR controller that commands in the policy's place: right, left or off"),
    "teleop_scale": ("1", "How far the robot goes for each metre of the hand"),
    "teleop_turn": ("auto", "Degrees anticlockwise from the twist's x axis to your straight ahead"),
    "teleop_closed": ("auto", "The gripper's closed limit: low (on a robot) or high (Metaworld)"),
    "teleop_slowdown": ("5", "Simulation: how many times slower the world runs for a person"),
    "teleop_out": ("recordings", "The folder for the recorded episodes"),
    **_PAGE,
}

TEAM_ARGUMENTS: Arguments = {
    name: ("spread-xy" if name == "bundle" else default, meaning)
    for name, (default, meaning) in ARGUMENTS.items()
    if not name.startswith(("teleop", "vr_"))
}

MOTION_ARGUMENTS: Arguments = {
    "library": ("motions.db", "The library's file, which the first name makes"),
    "source": ("webxr", "Where poses come from: webxr, vmc, topics, or a file to replay"),
    "head": ("", "topics: the head's pose topic; vmc: its device's serial number"),
    "left_hand": ("", "The same for the left hand"),
    "right_hand": ("", "The same for the right hand"),
    "vmc_port": ("39539", "The UDP port for VMC"),
    "vmc_host": (
        "127.0.0.1",
        "Its address; VMC has no password, so open it to trusted networks only",
    ),
    **_PAGE,
    "namespace": ARGUMENTS["namespace"],
}
