"""A user's axiom: forward chaining, restricted to the facts that the question can depend on."""

from collections.abc import Sequence

from propter.tasks.axioms.datalog import Fact, Literal
from propter.tasks.axioms.derivation import derive_rounds
from propter.tasks.axioms.generator import AxiomSchema
from propter.tasks.base import Certificate
from propter.tasks.explanations import fields
from propter.tasks.explanations.notation import format_name


def write_trace(schema: AxiomSchema, facts: Sequence[Fact], goal: Fact) -> list[str]:
    def format_literal(literal: Literal) -> str:
        names = list(map(format_name, literal.variables))
        if literal.is_comparison:
            return f" {literal.predicate} ".join(names)
        template = schema.facts.get(literal.predicate)
        text = template.write(*names)[:-1] if template else f"{literal.predicate}({', '.join(names)})"
        return f"not ({text})" if literal.negated else text

    target = format_literal(Literal(*goal))
    steps = [f"Apply the rules until nothing new follows, keeping to the facts that could lead to {target}."]
    for number, (head, body) in enumerate(schema.program.rules, start=1):
        steps.append(f"Rule {number}: {format_literal(head)} if {'; '.join(map(format_literal, body))}.")
    derived = set(facts)
    for number, firings in enumerate(derive_rounds(schema.program, facts, goal), start=1):
        steps.append(f"Round {number}.")
        for index, (head, body) in firings:
            conditions = "; ".join(map(format_literal, body))
            steps.append(f"{conditions}. So {format_literal(head)}, by rule {index + 1}.")
            derived.add((head.predicate, head.variables))
    outcome = "include" if goal in derived else "do not include"
    return [*steps, "No rule gives a new fact.", f"The known facts {outcome} {target}."]


def build_certificate(schema: AxiomSchema, facts: Sequence[Fact], goal: Fact) -> Certificate:
    predicate, arguments = goal
    names = dict.fromkeys(name for _, fact_names in [*facts, goal] for name in fact_names)
    positives = schema.program.derive_tuples(facts, predicate)
    set_fields = []
    for index in range(len(arguments)):
        before, after = arguments[:index], arguments[index + 1 :]
        question = schema.question.write(*before, "_", *after)
        answers = [name for name in names if (*before, name, *after) in positives]
        description = f"names that can fill the blank in '{question}' so that the answer is yes"
        set_fields.append(fields.build_set_field(f"blank {index + 1}", description, answers))
    # Whatever the rules are, the sets above may be empty or full for most premises. These two are not.
    subject = arguments[0]
    groups = [group for _, group in facts if subject in group]
    neighbors = {
        "before": [name for group in groups for name in group[: group.index(subject)]],
        "after": [name for group in groups for name in group[group.index(subject) + 1 :]],
    }
    for side, members in neighbors.items():
        description = f"names that come {side} {subject} within a sentence of the premise"
        set_fields.append(fields.build_set_field(side, description, dict.fromkeys(members)))
    return fields.combine_fields(set_fields, names)
