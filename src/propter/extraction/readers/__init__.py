"""Procedure readers. Each part of the input is read, reported as unused, or refused by name."""
