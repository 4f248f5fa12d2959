"""Removing secrets from captures."""
