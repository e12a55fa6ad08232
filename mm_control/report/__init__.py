"""`mm report`: what was measured, and its page."""
