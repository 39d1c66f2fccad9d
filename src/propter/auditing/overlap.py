"""Overlap between data sets: verbatim, and up to renaming variables and reordering sentences."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain, permutations

from propter.example import Example
from propter.graphs.hashing import weisfeiler_leman_hash
from propter.tasks import ParsedExample
from propter.tasks.grammar import Sentence

ParsedRows = Sequence[tuple[Example, ParsedExample | None]]  # None for text that no templates represent


@dataclass(frozen=True)
class Overlap:
    """Counts of the rows in `path` that also occur in `other`."""

    path: str
    other: str
    rows: int
    premises: int  # rows whose premise occurs, with any question
    renamed_rows: int  # the renamed counts include verbatim matches
    renamed_premises: int


def get_text_key(example: Example) -> tuple[str, str]:
    return " ".join(example.premise.split()), " ".join(example.hypothesis.split())


def find_overlaps(datasets: dict[str, ParsedRows]) -> list[Overlap]:
    """Return the overlap of each ordered pair of `datasets` that has any."""
    if len(datasets) < 2:
        return []
    # Graph hashes are slow, so a premise is hashed only if its size occurs in two data sets,
    # and a whole row only if the hash of its premise does.
    sizes = _find_shared({len(parsed.premise) for _, parsed in rows if parsed} for rows in datasets.values())
    hash_premise = cache(_hash_sentences)
    premise_hashes = {
        path: [
            hash_premise(parsed.premise) if parsed and len(parsed.premise) in sizes else None
            for _, parsed in rows
        ]
        for path, rows in datasets.items()
    }
    shared_hashes = _find_shared(map(set, premise_hashes.values())) - {None}

    def iter_keys(path: str) -> Iterator[tuple[Hashable, ...]]:
        """For each row, yield one key for each count in Overlap."""
        for (example, parsed), premise_hash in zip(datasets[path], premise_hashes[path], strict=True):
            text = get_text_key(example)
            if parsed and premise_hash in shared_hashes:
                yield text, text[0], _hash_sentences([*parsed.premise, parsed.question]), premise_hash
            else:
                yield text, text[0], text, text[0]

    key_counts = {path: [Counter(keys) for keys in zip(*iter_keys(path), strict=True)] for path in datasets}
    overlaps = [
        Overlap(path, other_path, *map(_count_matches, key_counts[path], key_counts[other_path]))
        for path, other_path in permutations(datasets, 2)
    ]
    return [overlap for overlap in overlaps if overlap.premises or overlap.renamed_premises]


def _find_shared(key_sets: Iterable[set[int | None]]) -> set[int | None]:
    return {key for key, count in Counter(chain.from_iterable(key_sets)).items() if count > 1}


def _count_matches(counts: Counter[Hashable], other_counts: Counter[Hashable]) -> int:
    return sum(counts[key] for key in counts.keys() & other_counts.keys())


def _hash_sentences(sentences: Iterable[Sentence]) -> int:
    return weisfeiler_leman_hash(
        (template, [names, members] if template.symmetric else [*zip(names), members])
        for template, names, members in sentences
    )
