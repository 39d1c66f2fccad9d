"""A task from a user's TOML file of sentences and rules. docs/axioms.md describes the file."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import lru_cache
from pathlib import Path
from typing import Any

from propter import recipes
from propter.errors import InputError, error_context, format_suggestion, quote_truncated
from propter.example import Example
from propter.tasks.axioms.datalog import PREDICATE, Fact, Grounding, Program
from propter.tasks.axioms.generator import AxiomGenerator, AxiomSchema
from propter.tasks.base import (
    Certificate,
    FormalTask,
    Solution,
    SuiteFamily,
    ValidationIssue,
    find_unknown_variable,
)
from propter.tasks.grammar import Grammar, Sentence, Template, quote_name
from propter.utils import storage
from propter.utils.config import apply_overrides, parse_config
from propter.utils.storage import PathLike

_TEST_SIZE_FACTOR = 5  # relative to the largest training problem
_MAX_SLOTS = 3
_SLOT = r"\{[A-Za-z]\w*\}"
_TOKEN = rf"(?:{_SLOT}|[^\s{{}}|.?!,;:\"]++)"


@dataclass(frozen=True)
class _AxiomConfig:
    facts: dict[str, str]
    question: dict[str, str]
    rules: str
    description: str = "an axiom of your own"
    problems: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Axiom(FormalTask):
    source: str  # the file's text
    schema: AxiomSchema

    @property
    def training_size(self) -> int:
        return self.families[self.name].sizes[0]

    def compute_label(self, example: Example) -> bool:
        return self._parse_goal(example) in _ground_premise(self.source, example.premise)

    def solve(self, example: Example) -> Solution:
        if not self.compute_label(example):
            return Solution(False, "The rules do not derive it from the premise.")
        facts, goal = self.parse_facts(example.premise), self._parse_goal(example)
        support = self.schema.program.find_minimal_support(facts, goal)
        sentences = [
            self.schema.facts[predicate].write(*map(quote_name, names)) for predicate, names in support
        ]
        return Solution(True, f"The rules derive it from: {' '.join(sentences)}")

    def write_trace(self, example: Example) -> list[str]:
        from propter.tasks.explanations import axioms  # every command imports this module, and few need that

        return axioms.write_trace(self.schema, self.parse_facts(example.premise), self._parse_goal(example))

    def build_certificate(self, example: Example) -> Certificate:
        from propter.tasks.explanations import axioms

        return axioms.build_certificate(
            self.schema, self.parse_facts(example.premise), self._parse_goal(example)
        )

    def validate_example(self, example: Example) -> list[ValidationIssue]:
        variables = dict.fromkeys(name for _, names in self.parse_facts(example.premise) for name in names)
        return find_unknown_variable(self._parse_goal(example)[1], variables)

    def parse_facts(self, premise: str) -> list[Fact]:
        predicates = {template: predicate for predicate, template in self.schema.facts.items()}
        return [(predicates[template], names) for template, names, _ in self.grammar.parse_premise(premise)]

    def _parse_goal(self, example: Example) -> Fact:
        return self.schema.query_predicate, self.grammar.parse_question(example.hypothesis).names


@lru_cache(maxsize=16)
def _ground_premise(source: str, premise: str) -> Grounding:
    axiom = parse_axiom(source)
    return axiom.schema.program.ground(axiom.parse_facts(premise))


def locate_axiom(name: PathLike) -> Path | None:
    """Return `name` if it is a TOML file, or else the file of the built-in axiom of that name, or None."""
    is_file = Path(name).suffix.lower() == ".toml" and Path(name).is_file()
    return Path(name) if is_file else recipes.list_axioms().get(str(name).lower())


def load_axiom(name: PathLike) -> Axiom:
    if not (path := locate_axiom(name)):
        suggestion = format_suggestion(str(name), recipes.list_axioms())
        raise InputError(f"no axiom or .toml file is called {str(name)!r}.{suggestion}")
    source = storage.read_text(path, storage.MAX_TOML_CHARACTERS)
    with error_context(str(path)):
        return parse_axiom(source)


@lru_cache(maxsize=16)
def parse_axiom(source: str) -> Axiom:
    data = storage.parse_toml(source)
    for section in ("facts", "question", "problems"):
        if isinstance(data.get(section), dict) and "rules" in data[section]:
            raise InputError(f"move 'rules' to the top of the file: TOML has put it in [{section}].")
    config = parse_config(_AxiomConfig, data)
    if len(config.question) != 1 or not config.facts:
        raise InputError("an axiom needs at least one sentence in [facts], and exactly one in [question].")
    facts = _parse_templates(config.facts, "facts", ".")
    [(name, question)] = _parse_templates(config.question, "question", "?").items()
    program = Program(config.rules, {predicate: template.arity for predicate, template in facts.items()})
    if program.arities.get(name) != question.arity:
        raise InputError(f"no rule derives {name!r} with arity {question.arity}, which [question] requires.")
    _check_argument_order(program, [*config.facts.items(), *config.question.items()])
    _check_predicate_typos(program, name)
    grammar = Grammar(list(facts.values()), [question])
    _check_unambiguous(grammar)

    schema = AxiomSchema(facts, name, question, program)
    generator = apply_overrides(AxiomGenerator.from_schema(schema), config.problems, "problems.")
    sizes = [generator.nodes[1], _TEST_SIZE_FACTOR * generator.nodes[1]]
    family = SuiteFamily(
        config.description,
        name,
        sizes,
        lambda size: apply_overrides(generator, {"nodes": size, "count": 500}),
    )
    return Axiom(
        name, config.description, {name: generator}, grammar, source, schema, families={name: family}
    )


def _parse_templates(sentences: Mapping[str, str], section: str, terminator: str) -> dict[str, Template]:
    for predicate, sentence in sentences.items():
        with error_context(f"{section}.{predicate}"):
            slots = re.findall(_SLOT, sentence)
            if not re.fullmatch(PREDICATE, predicate) or predicate == "not":
                raise InputError("a predicate must start with a-z, and contain only letters, digits and _.")
            if not re.fullmatch(rf"{_TOKEN}(?:[,;:]? {_TOKEN})+{re.escape(terminator)}", sentence):
                raise InputError(
                    f"expected words and slots such as {{X}}, separated by spaces (so no {{X}}'s), then "
                    f"{terminator!r}, not {quote_truncated(sentence)}."
                )
            if not 1 <= len(set(slots)) == len(slots) <= _MAX_SLOTS or re.search(r"\} \{", sentence):
                raise InputError(f"expected 1 to {_MAX_SLOTS} distinct slots, with words between them.")
    return {predicate: Template(sentence) for predicate, sentence in sentences.items()}


def _check_argument_order(program: Program, sentences: list[tuple[str, str]]) -> None:
    """Reject a sentence whose slots are a permutation of its predicate's variables: a likely mistake."""
    literals = [literal for rule in program.rules for literal in (*rule.body, rule.head)]
    for predicate, sentence in sentences:
        slots = tuple(slot[1:-1] for slot in re.findall(_SLOT, sentence))
        uses = [use for use in literals if use.predicate == predicate and set(use.variables) == set(slots)]
        if uses and all(use.variables != slots for use in uses):
            raise InputError(
                f"the rules use {uses[0]}, but {quote_truncated(sentence)} has those in another order. Slots "
                "are the arguments from left to right, so reword the sentence or swap them in the rules."
            )


def _check_predicate_typos(program: Program, query_predicate: str) -> None:
    used = {query_predicate, *(literal.predicate for rule in program.rules for literal in rule.body)}
    for head in (rule.head.predicate for rule in program.rules):
        if head not in used and get_close_matches(head, used, cutoff=0.8):
            raise InputError(f"a rule derives {head!r}, which nothing uses.{format_suggestion(head, used)}")


def _check_unambiguous(grammar: Grammar) -> None:
    for template in grammar.statements:
        names = tuple("xyz"[: template.arity])
        if grammar.parse_premise(template.write(*names)) != (Sentence(template, names),):
            raise InputError(f"the sentence {template.example!r} also matches another entry of [facts].")
