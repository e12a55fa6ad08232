# The fused state of one tick.

std_msgs/Header header   # the stamp of the newest step of the world
float32[] values         # empty when a required sensor is lost
string[] used            # the sensors that were fused
bool trusted             # whether the evidence lets these sensors move the robot
float64 guard_clock      # the last GuardState.clock heard before the tick began
