"""Recording the traffic of a running edge."""
