"""The causal curriculum: problems of every task, at ten difficulty levels and in several styles."""
