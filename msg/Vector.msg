# A reading of a `vector` sensor. The standard arrays have no stamp.

std_msgs/Header header
float64[] data           # in the order of the sensor's `names`
