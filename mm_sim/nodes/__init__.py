"""The ROS side of simulation."""
