"""Episodes to learn from."""
