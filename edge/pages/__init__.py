"""The responses that the edge serves itself: the bundle, /health and /help. Any carrier can use them.

`bundle` finds the file for a path, and `static_file` builds its response. At start-up, `folder` reads the
files, `media_types` gives each its type, and `immutable` says which may be cached without a check.
"""
