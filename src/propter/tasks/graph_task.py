"""Base classes of the tasks whose premise is a causal graph, and of their generators."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, get_args

from propter.errors import InputError, format_suggestion, quote_truncated
from propter.example import Example
from propter.graphs import Graph
from propter.graphs.graph import MAX_EDGES, Edge
from propter.graphs.mixed_graph import MixedGraph
from propter.graphs.partition import Query, QueryPartition, QueryPredicate
from propter.graphs.readers import read_graph
from propter.tasks.base import (
    CAUSAL_TOPIC,
    REPEATED_VARIABLE,
    Certificate,
    FormalTask,
    SizedGenerator,
    Solution,
    ValidationIssue,
    find_unknown_variable,
)
from propter.tasks.grammar import Grammar, Sentence, Template, quote_name
from propter.tasks.names import Split

if TYPE_CHECKING:
    from propter.tasks.explanations.graph_tasks import Explainer

CAUSES = Template("{X} causes {Y}.")
DOES_CAUSE = Template("Does {X} cause {Y}?")
CONFOUNDED = Template("There is a hidden|latent common cause of {X} and {Y}.", symmetric=True)
UNOBSERVED = Template("{X} is unobserved|hidden|latent.")
LATENT_STATEMENTS = [CONFOUNDED, UNOBSERVED]

INVALID_QUERY = "invalid query"
MAX_SAMPLING_ATTEMPTS = 5_000  # to find a question about a graph file that is in the requested split


class SearchResult(NamedTuple):
    solution: Solution  # Yes if the search succeeded
    query: Sentence | None  # a yes/no question with the same answer, for a model
    fields: Mapping[str, Any]  # of `Answer`; empty if the search failed


class Search(NamedTuple):
    """A question about a cause and an effect whose answer is a set or a variable. Only `ask` accepts it."""

    questions: Sequence[Template]  # synonyms
    find: Callable[[Graph, str, str], SearchResult]


@dataclass(frozen=True)
class GraphTask(FormalTask):
    """A formal task whose premise is a graph. Every statement has two slots, cause {X} and effect {Y},
    unless it is one of LATENT_STATEMENTS.

    `answer(graph, question)` is the solver. The question may name a variable that is not in `graph`.
    """

    answer: Callable[[Graph, Sentence], Solution]
    needs_two_variables: bool = False  # whether a question that names one variable twice is invalid
    _: KW_ONLY
    excludes_latent_members: bool = False  # whether a latent node in the set decides the answer
    names_path: bool = False  # whether the question's names are a path, whose inner nodes may be in the set
    check_query: Callable[[Graph, Sentence], object] | None = None  # raises InputError if there is no answer
    search: Search | None = None
    default_model: str | None = "causal"
    prompt_topic: str = CAUSAL_TOPIC

    def solve(self, example: Example) -> Solution:
        graph, question = self.read(example)
        if self.check_query:
            self.check_query(graph, question)
        return self.answer(graph, question)

    def write_trace(self, example: Example) -> list[str]:
        if explainer := self._get_explainer():
            return explainer.write_trace(*self._read_valid_query(example))
        return super().write_trace(example)

    def build_certificate(self, example: Example) -> Certificate | None:
        explainer = self._get_explainer()
        return explainer.build_certificate(*self._read_valid_query(example)) if explainer else None

    def _get_explainer(self) -> "Explainer | None":
        from propter.tasks.explanations.graph_tasks import EXPLAINERS  # it imports the tasks' modules

        return EXPLAINERS.get(self.name)

    def _read_valid_query(self, example: Example) -> tuple[Graph, Sentence]:
        """Like `read`, but an unknown variable becomes an isolated node, and a repeated one is an error."""
        graph, question = self.read(example)
        for issue in self.validate_query(graph, question):
            if issue.kind in (REPEATED_VARIABLE, INVALID_QUERY):
                raise InputError(issue.message)
        nodes = [*graph.nodes, *question.names, *question.members]
        return Graph(graph.edges, nodes, graph.latent), question

    def read(self, example: Example) -> tuple[Graph, Sentence]:
        """Parse the premise and the question of `example`, or raise InputError."""
        return self.read_graph(example.premise), self.grammar.parse_question(example.hypothesis)

    def read_graph(self, premise: str) -> Graph:
        """Parse `premise`, or raise InputError. The result is cached, so do not modify it."""
        return _parse_graph(self.grammar, premise)

    def validate_example(self, example: Example) -> list[ValidationIssue]:
        return self.validate_query(*self.read(example))

    def validate_query(self, graph: Graph, question: Sentence) -> list[ValidationIssue]:
        """Check for a cycle, an unknown variable and a repeated variable, and apply `check_query`."""
        issues = find_cycle_issue(graph)
        issues += find_unknown_variable([*question.names, *question.members], graph.children)
        variables = [question.names[0], question.names[-1]] if self.names_path else question.names
        if repeated := question.members and [name for name in variables if name in question.members]:
            message = f"{quote_truncated(repeated[0])} is a query variable, so it cannot be in the set."
            issues.append(ValidationIssue(REPEATED_VARIABLE, message))
        if self.needs_two_variables and len(set(question.names)) < len(question.names):
            [(name, _)] = Counter(question.names).most_common(1)
            issues.append(
                ValidationIssue(REPEATED_VARIABLE, f"the question names {quote_truncated(name)} twice.")
            )
        if self.check_query:
            try:
                self.check_query(graph, question)
            except InputError as error:
                issues.append(ValidationIssue(INVALID_QUERY, str(error), is_answerable=False))
        return issues


def find_cycle_issue(graph: Graph) -> list[ValidationIssue]:
    if not graph.cycle:
        return []
    message = f"the premise has a cycle: {quote_truncated(' → '.join(graph.cycle))}."
    return [ValidationIssue("cyclic premise", message)]


def check_observed(graph: Graph, names: Iterable[str]) -> None:
    for name in names:
        if name in graph.latent:
            raise InputError(
                f"{quote_truncated(name)} is latent, but a cause and its effect must be observed."
            )


def format_set(nodes: Iterable[str]) -> str:
    return f"{{{', '.join(nodes)}}}"


def write_statements(graph: MixedGraph) -> list[str]:
    return [
        *(CAUSES.fill(*edge) for edge in graph.edges),
        *(CONFOUNDED.fill(*pair) for pair in graph.confounders),
        *map(UNOBSERVED.fill, graph.latent),
    ]


def format_reachable(nodes: Collection[str]) -> str:
    return f"only {', '.join(nodes)}" if nodes else "nothing"


def order_cause_first(template: Template, names: tuple[str, ...]) -> Edge:
    """Convert between the order of `template`'s slots and (cause, effect), in either direction."""
    first, second = names
    return (first, second) if template.slots[0] == "X" else (second, first)


@lru_cache(maxsize=64)
def _parse_graph(grammar: Grammar, premise: str) -> Graph:
    if names := grammar.split_edges(premise):
        return Graph(zip(names[::2], names[1::2], strict=True))
    return build_graph(grammar.parse_premise(premise))


def build_graph(statements: Iterable[Sentence]) -> Graph:
    edges, confounders, latent = list[Edge](), list[Edge](), list[str]()
    for template, names, _ in statements:
        # By text, because a task that was sent to a worker process has copies of the templates.
        if template.text == UNOBSERVED.text:
            latent.append(names[0])
        else:
            (confounders if template.text == CONFOUNDED.text else edges).append(
                order_cause_first(template, names)
            )
    graph = MixedGraph(edges, confounders, latent).to_dag()
    for name in latent:
        if name not in graph:
            suggestion = format_suggestion(name, graph.nodes)
            raise InputError(f"{quote_truncated(name)} is unobserved, but has no edge.{suggestion}")
    return graph


@dataclass(frozen=True)
class GraphGenerator(SizedGenerator):
    graph: str | None = None  # the path of a graph file to use instead of random graphs

    @property
    def input_paths(self) -> list[Path]:
        return [Path(self.graph)] if self.graph else []

    def check_edge_limit(self, branching: float) -> None:
        if self.nodes[1] * min(branching, self.nodes[1] / 2) > MAX_EDGES:
            raise InputError(f"a generated graph has at most {MAX_EDGES:,} edges: decrease 'branching'.")

    @cached_property
    def fixed_graph(self) -> Graph | None:
        """The graph in the file `graph`, with its names quoted for use in sentences."""
        if not self.graph:
            return None
        graph = read_graph(Path(self.graph))
        if not graph.edges:
            raise InputError(f"{self.graph} has no edge, so there is nothing to ask.")
        nodes_by_name: dict[str, str] = {}
        for node in graph.nodes:
            if (existing := nodes_by_name.setdefault(quote_name(node), node)) != node:
                raise InputError(
                    f"{self.graph}: {quote_truncated(existing)} and {quote_truncated(node)} differ only in "
                    "their quotes, so a premise would merge them. Rename one."
                )
        edges = [(quote_name(parent), quote_name(child)) for parent, child in graph.edges]
        return Graph(edges, latent=map(quote_name, graph.latent))

    def create_split_filter(
        self, split: Split, queries: Iterable[Query], get_label: QueryPredicate
    ) -> QueryPredicate:
        """Return a membership test for `split`. All splits share the premise, so they partition `queries`."""
        splits = get_args(Split)
        partition = QueryPartition(queries, get_label, len(splits))
        return lambda query: splits[partition.get_part(*query)] == split

    def create_split_error(self, split: Split) -> InputError:
        return InputError(
            f"{self.graph}: with these settings, the {split} split has no Yes question or no No question. "
            "The three splits share no question, so use a larger graph or another split."
        )
