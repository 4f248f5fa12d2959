"""Output for people: tables, Markdown and trace rows on a terminal."""
