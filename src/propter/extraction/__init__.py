"""Extracts step dependencies from procedures, and event preconditions from news text."""
