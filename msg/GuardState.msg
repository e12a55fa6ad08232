# What the guard is doing. Sent with every command, and at least 20 times a second.

string state             # armed, holding or disarmed
string reason            # why it holds or is disarmed
float64[] sent           # the last command; NaN where none is known
float64 armed_at         # `clock` when it was last armed; a change clears perception's memory
float64 clock            # the guard's steady clock, in seconds
