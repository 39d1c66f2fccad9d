"""The HTML report on runs and studies, with its tables and plots as separate files."""
