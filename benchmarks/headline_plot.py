"""Plots accuracy against graph size, for the README.

python benchmarks/headline_plot.py [PUBLISHED_DATA_DIRECTORY] > docs/accuracy.svg
"""

import sys
from pathlib import Path

import propter
from propter.reporting.report import plots
from propter.studies import reference_results

GENERATED_SIZES = (200, 1_000)  # larger than any published set
REFERENCE_LABELS = {"TS2-NoPE": "The paper's best model", "GPT-4": "GPT-4"}


def main(directory: str = "") -> None:
    paths = Path(directory or propter.fetch("causal-axioms") / "transitivity").glob("flipped-*.jsonl")
    published = dict(sorted((int(path.stem.partition("-")[2]), path) for path in paths))
    generated = {size: propter.generate(f"flipped-{size}", count=100) for size in GENERATED_SIZES}
    data_by_size = published | generated
    results = propter.evaluate("transformer", *data_by_size.values()).results
    points = [plots.make_exact_point(result.scores.accuracy) for result in results]
    lines = [plots.Line(("Propter's transformer",), dict(zip(data_by_size, points, strict=True)))]
    for model, label in REFERENCE_LABELS.items():
        row = reference_results.load_reference_results().sizes["flipped"].get_row(model)
        points_by_size = {int(size): plots.make_exact_point(value) for size, value in row.items()}
        lines.append(plots.Line((label,), points_by_size, is_published=True))
    title = "Chains with flipped edges, after training on 3 to 6 nodes"
    print(plots.plot_lines(title, lines, "Nodes in the graph", "Accuracy", at_sizes=True), end="")


if __name__ == "__main__":
    main(*sys.argv[1:])
