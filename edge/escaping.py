"""Making untrusted text safe to print on one line of a report."""


def printable(text: str) -> str:
    """Write line breaks, terminal escape sequences and invisible characters as Python escapes, such as `\\n`.

    Otherwise a policy file or a capture could forge a line of the report, or control the terminal.
    """
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
