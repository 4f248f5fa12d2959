"""The two commands. No other package prints, reads environment variables or handles signals."""
