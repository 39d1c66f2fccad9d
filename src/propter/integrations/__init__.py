"""Propter's tasks inside other tools. Each needs the extra of its name."""
