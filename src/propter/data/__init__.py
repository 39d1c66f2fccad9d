"""Example files, synthetic and published data sets, and their splits."""
