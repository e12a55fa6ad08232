# A stretch of sound. The standard packages have no message for it.

std_msgs/Header header
uint32 sample_rate
uint8 channels
float32[] samples        # from -1 to 1, the channels interleaved
