"""Prints the output of `hwlab-cli`.

Text from a server or an agent is untrusted: an escape sequence in it could control the user's terminal. So
all text passes through `printing.sanitize`, and none is parsed as rich's markup.

printing  sanitizes and prints plain text and JSON; needs only the standard library
screen    `Screen`: coloured lines, tables and lists of values, drawn with rich
markdown  renders the agent's Markdown
rows      prints a trace's rows, all at once or live while the turn runs

Importing rich is slow, so the last three modules are imported only for text output.
"""
