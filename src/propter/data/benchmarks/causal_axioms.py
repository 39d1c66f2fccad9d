"""The test sets of Vashishtha et al., which are published as pickles and JSON Lines."""

import re
from collections.abc import Iterator
from pathlib import Path

from propter.data.benchmarks.base import DatasetSpec, Parts, Row, iter_archive, load_pickle, parse_json_lines

_URL = "https://github.com/AniketVashishtha/Causal_Axioms/archive/fbddd14c1774473231c7d558cbb5065227473c16.tar.gz"
# Suite families, by a pattern for the path in the archive. Its group is the node count.
_FAMILIES = {
    r"(\d+)_node_branching_14_bfactor\.pkl": "transitivity/branching-1.4",
    r"(\d+)_node_branching_2_bfactor\.pkl": "transitivity/branching-2",
    r"complex_linear_/(\d+)_len_test\.pkl": "transitivity/flipped",
    r"simple_linear_subset_test/(\d+)_len_test\.pkl": "transitivity/sequential",
    r"test_data_reversal_transitivity/(\d+)_len_test\.pkl": "transitivity/reversed",
    r"dsep_eval_branching_factor14/dsep_instances_(\d+)_nodes\.jsonl": "dseparation/branching-1.4",
    r"dsep_eval_complex_linear/final/dsep_instances_(\d+)_len_labeled\.jsonl": "dseparation/flipped",
}


def _iter_rows(path: str, content: bytes) -> Iterator[Row]:
    if path.endswith(".pkl"):
        labeled_texts = load_pickle(content).items()
    else:
        labeled_texts = [
            (row["prompt"].partition("Premise: ")[2], row["completion"])
            if "prompt" in row
            else (f"{row['premise']} {row['hypothesis']}", row["label"])
            for row in parse_json_lines(content)
        ]
    for text, label in labeled_texts:
        if not (match := re.fullmatch(r"(.+) (Does \S+ cause .+|Are \S+ and .+)", text.strip())):
            raise ValueError(f"{path} has no question in {text!r}")
        yield {"premise": match[1].strip(), "hypothesis": match[2], "label": label}


def _convert_download(directory: Path) -> Parts:
    for path, content in iter_archive(directory, r".+\.(pkl|jsonl)"):
        for pattern, family in _FAMILIES.items():
            if match := re.search(rf"/{pattern}$", path):
                yield f"{family}-{int(match[1]):02}", _iter_rows(path, content)


SPEC = DatasetSpec(
    "causal-axioms",
    "the transitivity and d-separation test sets of Vashishtha et al.",
    {"causal-axioms-eval.tar.gz": _URL},
    _convert_download,
)
