"""A classifier of span pairs on a pretrained encoder."""
