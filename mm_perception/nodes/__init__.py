"""The ROS side of perception. Only `nodes` packages import rclpy."""
