"""Training of the concept heads and the word tables that the one-pass tool reads."""
