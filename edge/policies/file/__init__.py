"""From a YAML file to a `Policy`, or to every problem in the file."""
