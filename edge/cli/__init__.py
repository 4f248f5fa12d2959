"""The two commands: the only code that prints, reads the environment or handles signals."""
