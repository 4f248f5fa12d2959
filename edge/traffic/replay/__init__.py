"""Playing a capture back: through the gate offline, against a running edge, or as a backend."""
