"""Reading and writing capture files: HAR and mitmproxy flows, as `Entry` objects."""
