# Sent by the simulator before each set of readings. It holds nothing of the world's state.

std_msgs/Header header   # the stamp of those readings
uint64 seed              # of the episode under way
uint32 step              # actions applied since the episode began
float64[] applied        # the last of them
bool ended               # whether that action ended the episode
bool success
