"""Writes any task's problems as text. wordings.toml has the patterns for each formal sentence."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Self

from propter.graphs.graph import Edge
from propter.tasks.curriculum.problem import Problem
from propter.tasks.curriculum.variables import Story, Style
from propter.tasks.grammar import Sentence, Template, join_with_and
from propter.tasks.graph_task import CAUSES, CONFOUNDED, UNOBSERVED, format_set, write_statements
from propter.tasks.quantitative.premise import CONJUNCTION, DISJUNCTION, NEGATION, NUMBER_SLOT
from propter.utils.rng import SeededRandom

_GRAPH_INTRODUCTION, _RULE_INTRODUCTION = "graph introduction", "rule introduction"
_ABSENCE = "the absence of "  # "No rain causes drought" would deny a cause
_NEGATIONS = {"arrows": [NEGATION], "nonsense": [NEGATION, _ABSENCE]}
# The sizes of set that each field can state, with 2 for any larger size. Other patterns need an empty set.
_SET_SIZES = {"Z": (0, 1, 2), "L": (1, 2), "M": (1,), "LL": (2,)}
_SET_FIELD = re.compile(rf"\{{({'|'.join(_SET_SIZES)})\b")
_EXPANDED_CHAIN = re.compile(r"\{V\}(?:(?: [<>-]+|,) \{V\})+")


def write_formal(problem: Problem, names: Mapping[str, str], rng: SeededRandom) -> tuple[str, str]:
    """Return the premise and the question in the task's own templates. `names` includes the negations."""

    def write(sentence: Sentence) -> str:
        template, slots, members = sentence
        return template.write(*map(names.get, slots, slots), members=[names[name] for name in members])

    statements = [*rng.shuffled(write_statements(problem.graph.rename(names))), *map(write, problem.facts)]
    return " ".join(statements), write(problem.question)


@cache
def load_wordings(section: str) -> dict[str, list[str]]:
    """`section` is "train" or "test", with " arrows" appended for the patterns that replace its prose."""
    sections = tomllib.loads(Path(__file__).with_name("wordings.toml").read_text(encoding="utf-8"))
    wordings = sections[section.split()[0]] | sections[section]
    return {key: lines.splitlines() for key, lines in wordings.items()}


@cache
def _list_patterns(section: str, key: str, set_size: int) -> list[str]:
    return [
        pattern
        for pattern in load_wordings(section)[_EXPANDED_CHAIN.sub("{P~}", key)]
        if set_size in (_SET_SIZES[field[1]] if (field := _SET_FIELD.search(pattern)) else (0,))
    ]


class _Phrase(str):
    """A value of a variable: a noun phrase, with the other forms as attributes for patterns."""

    clause: str
    opposite: Self
    is_negated: bool


class _PhraseList:
    def __init__(self, phrases: Iterable[_Phrase]) -> None:
        # Negations go last, so that none can be read as covering the phrase after it.
        self._phrases = sorted(phrases, key=lambda phrase: phrase.is_negated)

    def __format__(self, form: str) -> str:
        texts = [phrase.clause for phrase in self._phrases] if "clause" in form else self._phrases
        if "or" in form:
            return " or ".join(texts)
        return ", ".join(texts) if "comma" in form else join_with_and(texts)


class Renderer:
    """Each choice is drawn once, so that two similar problems get similar texts."""

    def __init__(
        self,
        story: Story,
        nodes: Sequence[str],
        style: Style,
        *,
        is_held_out: bool,
        skew: float,
        rng: SeededRandom,
    ) -> None:
        self._rng, self._setting, self._is_prose = rng, story.setting, style != "arrows"
        self._section = ("test" if is_held_out else "train") + ("" if self._is_prose else " arrows")
        self._patterns: dict[tuple[str, int, object], str] = {}
        self._phrases: dict[str, _Phrase] = {}
        negation = rng.choice(_NEGATIONS.get(style, [_ABSENCE]))
        for node, (noun, true_clause, false_clause) in zip(nodes, story.variables, strict=True):
            true = self._phrases[node] = _Phrase(noun)
            false = self._phrases[NEGATION + node] = _Phrase(negation + noun)
            true.clause, true.opposite, true.is_negated = true_clause, false, False
            false.clause, false.opposite, false.is_negated = false_clause, true, True
        self._nodes = rng.shuffled(nodes)
        order = rng.shuffled(nodes) if rng.bernoulli(0.6 * (1 - skew)) else nodes
        self._ranks = {node: rank for rank, node in enumerate(order)}
        self._has_introduction, self._mixes_wordings = rng.bernoulli(0.5), rng.bernoulli(0.3)
        self._uses_percent = self._is_prose and rng.bernoulli(0.75)
        self._reverses_rows = rng.bernoulli((1 + skew) / 2)

    def render(self, problem: Problem) -> tuple[str, str]:
        """Return the premise and the question."""
        edges, confounders, latent = problem.graph
        sentences = []
        if problem.facts and problem.facts[0].template in (CONJUNCTION, DISJUNCTION):
            sentences.append(self._choose_pattern(_RULE_INTRODUCTION).format(setting=self._setting))
        elif edges and self._has_introduction:
            nodes = ", ".join([self._phrases[node] for node in self._nodes])
            sentences.append(
                self._choose_pattern(_GRAPH_INTRODUCTION).format(setting=self._setting, nodes=nodes)
            )
        sentences += self._write_links(CAUSES, edges) + self._write_links(CONFOUNDED, confounders)
        sentences += [self._write_sentence(Sentence(UNOBSERVED, (node,))) for node in latent]
        sentences += map(self._write_sentence, self._order_facts(problem.facts))
        if self._is_prose:
            sentences = [sentence[0].upper() + sentence[1:] for sentence in sentences]
        return " ".join(sentences), self._write_sentence(problem.question)

    def _choose_pattern(self, key: str, set_size: int = 0, variant: object = None) -> str:
        if (choice := (key, min(set_size, 2), variant)) not in self._patterns:
            self._patterns[choice] = self._rng.choice(_list_patterns(self._section, *choice[:2]))
        return self._patterns[choice]

    def _order_facts(self, facts: Sequence[Sentence]) -> Sequence[Sentence]:
        """Put each table's rows in either order, so that a row's position does not tell its condition."""
        if not (self._reverses_rows and facts and NUMBER_SLOT in facts[0].template.slots):
            return facts
        return facts[::-1]

    def _write_links(self, template: Template, links: Sequence[Edge]) -> list[str]:
        if not links:
            return []
        ranks, phrases = self._ranks, self._phrases
        links = sorted(links, key=lambda link: sorted([ranks[link[0]], ranks[link[1]]]))
        pattern = self._choose_pattern(template.text)
        if "[" in pattern:
            prefix, item, suffix = re.split(r"[\[\]]", pattern)
            return [prefix + ", ".join([item.format(X=phrases[x], Y=phrases[y]) for x, y in links]) + suffix]
        if "{children}" in pattern or "{parents}" in pattern:
            groups = defaultdict(list)
            for node, neighbor in links if "{children}" in pattern else map(reversed, links):
                groups[phrases[node]].append(phrases[neighbor])
            lists = {node: join_with_and(neighbors) for node, neighbors in groups.items()}
            return [
                pattern.format(X=node, Y=node, children=text, parents=text) for node, text in lists.items()
            ]
        sentences = []
        for x, y in links:
            if self._mixes_wordings:
                candidate = self._choose_pattern(template.text, variant=frozenset((x, y)))
                pattern = pattern if re.search(r"\[|\{children|\{parents", candidate) else candidate
            sentences.append(pattern.format(X=phrases[x], Y=phrases[y]))
        return sentences

    def _write_sentence(self, sentence: Sentence) -> str:
        template, names, members = sentence
        fields: dict[str, object] = dict(zip(template.slots, map(self._phrases.get, names), strict=True))
        if NUMBER_SLOT in fields:
            fields[NUMBER_SLOT] = f"{int(names[-1][2:])}%" if self._uses_percent else names[-1]
        elif len(fields) < len(names):  # a chain repeats one slot
            tokens = zip(names, [*template.connectors, ""], strict=True)
            chain = " ".join([f"{self._phrases[name]} {connector}" for name, connector in tokens])
            fields["P"] = chain.replace(" ,", ",").rstrip()
        phrases = [self._phrases[name] for name in members]
        fields["Z"] = format_set(phrases)
        if phrases:
            fields["M"], fields["L"] = phrases[0], _PhraseList(phrases)
            fields["LL"] = fields["L"]
        # The usual wording of "Y holds exactly when not X" is that X prevents Y.
        is_prevention = template is CONJUNCTION and len(phrases) == 1 and phrases[0].is_negated
        key = "prevention" if is_prevention else template.text
        return self._choose_pattern(key, len(members)).format_map(fields)
