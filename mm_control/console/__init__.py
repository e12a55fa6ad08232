"""The web console: what it shows, and its page."""
