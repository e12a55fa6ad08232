# What the policy or a teleoperator wants. Only the guard turns it into a command.

std_msgs/Header header   # as in the Latent that it answers
float64[] values         # the rig's action groups, in order; empty when there was no latent
bool trusted
float64 guard_clock      # as in the Latent; the guard takes the action's age from it
string bundle            # a digest of what made and trusts it; the guard holds if its own differs
bool stop                # a teleoperator is there, and wants the stop
