"""The two commands. No other package prints, handles signals, or reads variables other than `OTEL_*`."""
