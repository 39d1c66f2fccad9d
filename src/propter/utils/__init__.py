"""Atomic I/O, progress output, seeded random numbers and config validation."""
