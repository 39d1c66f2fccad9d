"""Formats results as terminal tables, HTML pages, graphs and plots."""

from typing import Literal

PlanFormat = Literal["text", "json", "mermaid", "dot", "html"]
