"""EventStoryLine, converted to event spans and to precondition pairs in PeKo's schema."""

from collections import defaultdict
from itertools import permutations
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from propter.data.benchmarks.base import DatasetSpec, Parts, Row, iter_archive
from propter.utils.rng import SeededRandom

_URL = "https://github.com/tommasoc80/EventStoryLine/archive/46edefee5e82e0917b823abe0a18bf8c7770f15c.tar.gz"
_HELD_OUT_TOPICS = dict.fromkeys([5, 16, 23, 32], "test") | dict.fromkeys([37, 41], "validation")
_NEGATIVES_PER_POSITIVE = 1.68  # as in PeKo


class _Span(NamedTuple):
    sentence_id: str
    start: int
    end: int


def _parse_document(name: str, xml: bytes) -> tuple[list[Row], list[Row]]:
    """Return the sentences that have events, and the labeled pairs of events within a sentence."""
    document = ElementTree.fromstring(xml)
    words: dict[str, list[str]] = defaultdict(list)
    tokens = {}
    for token in document.iter("token"):
        sentence_id = token.attrib["sentence"]
        start = len(words[sentence_id])
        words[sentence_id] += (token.text or "").split()
        tokens[token.attrib["t_id"]] = _Span(sentence_id, start, len(words[sentence_id]))

    events = {}
    for markable in document.iterfind("Markables/*"):
        anchors = sorted(tokens[anchor.attrib["t_id"]] for anchor in markable)
        if "ACTION" in markable.tag and len({anchor.sentence_id for anchor in anchors}) == 1:
            events[markable.attrib["m_id"]] = anchors[0]._replace(end=anchors[-1].end)
    spans = sorted(set(events.values()))

    sentences: dict[str, Row] = {}
    for sentence_id, start, end in spans:
        row = {"sent_id": f"{name}-{sentence_id}", "sent": " ".join(words[sentence_id]), "events": []}
        sentences.setdefault(sentence_id, row)["events"].append([start, end])

    linked, preconditions = set(), set()
    for link in document.iter("PLOT_LINK"):
        ends = tuple(events.get(end.attrib["m_id"]) for tag in ("source", "target") for end in link.iter(tag))
        linked |= {ends, ends[::-1]}
        if link.get("relType") == "PRECONDITION":
            preconditions.add(ends)
        elif link.get("relType") == "FALLING_ACTION":
            preconditions.add(ends[::-1])

    pairs = [pair for pair in permutations(spans, 2) if pair[0].sentence_id == pair[1].sentence_id]
    positives = [pair for pair in pairs if pair in preconditions and pair[::-1] not in preconditions]
    rng = SeededRandom("eventstoryline", name)
    unlinked = [rng.choice([pair, pair[::-1]]) for pair in pairs if pair[0] < pair[1] and pair not in linked]
    negatives = rng.shuffled(unlinked)[: round(_NEGATIVES_PER_POSITIVE * len(positives))]
    return list(sentences.values()), [
        {
            **sentences[source.sentence_id],
            "source": {"idx": [source.start, source.end]},
            "target": {"idx": [target.start, target.end]},
            "label": int((source, target) in positives),
        }
        for source, target in sorted([*positives, *negatives])
    ]


def _convert_download(directory: Path) -> Parts:
    parts: dict[str, list[Row]] = defaultdict(list)
    for path, content in sorted(iter_archive(directory, r"annotated_data/v1\.5/\d+/[^/]+\.xml")):
        *_, topic, file_name = path.split("/")
        split = _HELD_OUT_TOPICS.get(int(topic), "train")
        sentences, pairs = _parse_document(file_name.partition(".")[0], content)
        parts[split] += pairs
        parts[f"events/{split}"] += sentences
    return parts.items()


SPEC = DatasetSpec(
    "eventstoryline",
    "EventStoryLine v1.5 (Caselli and Vossen, 2017), in PeKo's layout",
    {"eventstoryline-v1.5.tar.gz": _URL},
    _convert_download,
)
