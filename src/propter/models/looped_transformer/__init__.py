"""A weight-tied transformer over words, iterated until its state converges."""
