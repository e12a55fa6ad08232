# What the guard tells a simulated world to do.

std_msgs/Header header   # as in the Action that it answers; zero when it answers none
float64[] values         # the rig's action groups, in order
bool stop                # whether this is the stop
