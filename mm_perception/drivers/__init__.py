"""Cameras and microphones that the stack reads itself. `driver.Driver` is the way in."""
