"""Metrics with confidence intervals, the evaluator, and comparisons between runs."""
