"""The commands of `hwlab-cli`, one module for each subject."""
