"""Runs `mm motion live`, which recognises the motions in a stream of poses."""

from launch import LaunchDescription

from mm_control.arguments import MOTION_ARGUMENTS
from mm_control.launching import describe


def generate_launch_description() -> LaunchDescription:
    return describe(__file__, ["motion", "live"], MOTION_ARGUMENTS)
