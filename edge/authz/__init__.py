"""The gate beside another proxy."""
