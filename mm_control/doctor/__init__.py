"""`mm doctor`: what on this machine, or on this robot, would keep the stack from working."""
