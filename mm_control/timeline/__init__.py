"""Scripted unplugging: phases of faults, applied to the live graph or to an evaluation."""
