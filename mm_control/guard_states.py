"""The guard's states, apart from its rules, so that `mm status` starts without those."""

ARMED, HOLDING, DISARMED = "armed", "holding", "disarmed"
