"""Traces and certificates of the built-in formal tasks, one module per family of tasks."""
