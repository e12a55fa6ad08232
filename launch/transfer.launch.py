"""Runs `mm run`, which checks the arguments and starts, restarts and stops the nodes."""

from launch import LaunchDescription

from mm_control.arguments import ARGUMENTS
from mm_control.launching import describe


def generate_launch_description() -> LaunchDescription:
    return describe(__file__, ["run"], ARGUMENTS)
