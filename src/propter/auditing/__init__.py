"""Checks of a data set: labels against the solver, duplicates, overlap and shortcuts."""
