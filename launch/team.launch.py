"""Runs a team in its simulated world, with each robot's own nodes."""

from launch import LaunchDescription

from mm_control.arguments import TEAM_ARGUMENTS
from mm_control.launching import describe


def generate_launch_description() -> LaunchDescription:
    return describe(__file__, ["team"], TEAM_ARGUMENTS)
