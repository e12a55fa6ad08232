# What the motion node is doing. Sent when that changes, and kept for late subscribers.

bool moving              # whether a motion is being recorded
string[] tracked         # those of head, left_hand and right_hand that are heard
string[] concepts        # the library's
