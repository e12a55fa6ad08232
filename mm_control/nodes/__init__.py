"""The ROS side of control, and the client that talks to a running stack."""
