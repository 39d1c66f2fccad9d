"""Questions about graphs, rendered as free text that no template parser reads."""
