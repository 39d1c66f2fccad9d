"""What an iterated transformer computes on one example. A run saves it for the report."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Trace:
    tokens: list[str]
    p_yes: list[float]  # after each iteration
    activity: list[list[float]]  # (iterations, tokens): each state's RMS distance from its input
    attention: dict[str, list[list[list[float]]]]  # by layer: (heads, queries, keys) in the last iteration
