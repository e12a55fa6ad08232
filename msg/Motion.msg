# A motion that has just ended. It is sent again, with the same number, when a person names it.

std_msgs/Header header   # when it ended
uint32 number            # counts from 1 in each run
string name              # its concept; empty if it is new, which asks for a name
string[] ranking         # all concepts, best first
float64 duration         # seconds
bool taught              # whether a person gave this name; if so, it was not performed again
