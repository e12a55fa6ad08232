"""Learning to act. Needs the extra `[train]`."""
