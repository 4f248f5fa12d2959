"""One module for each parser. Its docstring names the oracles."""
