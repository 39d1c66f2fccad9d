"""Measures the shortcuts, vocabulary and generation speed of the curriculum.

python benchmarks/curriculum_quality.py
"""

import re
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from measure import PROPTER_COMMAND, measure_process

import propter
from propter.auditing.shortcuts import compute_text_shortcut_scores
from propter.integrations.certificates import resolve_example, write_completion

ROW_COUNT = 10_000


def main() -> None:
    examples = propter.generate("curriculum", count=ROW_COUNT)
    print(compute_text_shortcut_scores(examples))

    traces = [write_completion(example, trace=True).split()[1:11] for example in examples]
    prefixes = [
        propter.Example(example.premise, " ".join(words), example.label)
        for example, words in zip(examples, traces, strict=True)
    ]
    print("first ten words of a trace", compute_text_shortcut_scores(prefixes)["question alone"])

    guess_counts = Counter[bool]()
    for example in examples:
        task, formal = resolve_example(example)
        if example.meta["task"] in ("association", "intervention", "counterfactual"):
            guess_counts[not example.label and task.build_certificate(formal).verify("0")] += 1
    print("reward for No with the certificate 0", guess_counts[True] / guess_counts.total())

    stories = [example for example in examples if example.meta["style"] in ("plausible", "implausible")]
    text = " ".join(f"{example.premise} {example.hypothesis}" for example in stories)
    print("distinct words in stories", len(set(re.findall("[a-z]+", text.lower()))))

    with TemporaryDirectory() as directory:
        for count in (ROW_COUNT, 5 * ROW_COUNT):
            options = "--count", str(count), "-o", str(Path(directory, "rows.jsonl"))
            seconds, megabytes = measure_process(*PROPTER_COMMAND, "generate", "curriculum", *options)
            print(f"{count:,} rows: {count / seconds:,.0f} rows/s, {megabytes:.0f} MB")


if __name__ == "__main__":
    main()
