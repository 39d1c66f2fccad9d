"""Answers one question: exactly and with a proof where a solver can parse it, and otherwise by prediction."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from propter import models
from propter.auditing.label_check import check_example
from propter.errors import InputError, quote_truncated
from propter.example import Example, threshold_probability
from propter.graphs import Graph
from propter.graphs.mixed_graph import MixedGraph
from propter.graphs.readers import read_graph
from propter.models import Model
from propter.tasks import assign_tasks, detect_task, get_formal_task, list_tasks
from propter.tasks.base import FormalTask, Task, TextTask, find_unknown_variable
from propter.tasks.capitalization import normalize_capitals
from propter.tasks.grammar import Grammar, Sentence
from propter.tasks.graph_task import (
    CAUSES,
    LATENT_STATEMENTS,
    UNOBSERVED,
    GraphTask,
    Search,
    SearchResult,
    find_cycle_issue,
    write_statements,
)
from propter.tasks.names import find_ambiguous_names
from propter.tasks.rendering.matching import match_training_wordings
from propter.utils.progress import log_info

FREE_TEXT_MODEL = "transformer-causal"
MAX_DEFAULT_MODEL_EDGES = 5_000  # beyond it, an unrequested P(yes) would cost many times the exact answer


@dataclass(frozen=True)
class Answer:
    answer: bool  # the solver's, unless `predicted`
    proof: str | None  # None if `predicted`
    p_yes: float | None  # the model's alone, or None if no model applies
    variables: list[str]  # as parsed
    backdoor_set: list[str] | None = None  # if one was requested and exists
    predicted: bool = False  # no solver could parse the text, so `answer` is the model's
    frontdoor_set: list[str] | None = None  # if one was requested and exists
    instrument: str | None = None  # likewise
    conditioning_set: list[str] | None = None  # the set given which `instrument` is one

    def __bool__(self) -> bool:
        return self.answer


def answer_question(
    question: str, premise: str, graph_path: Path | None, model: Model | None, axioms: Sequence[FormalTask]
) -> Answer:
    """Answer about `graph_path` if it is given, and otherwise about `premise`."""
    [example] = assign_tasks([Example(premise, question)], axioms)
    task, search = _match_search(question) or (get_formal_task(example), None)
    grammar = Grammar([CAUSES], search.questions, LATENT_STATEMENTS) if search else task.grammar
    if not graph_path:
        try:
            grammar.parse_premise(premise)
            grammar.parse_question(question)
        except InputError as error:
            if search or example.task or not premise.strip() or isinstance(detect_task(example), TextTask):
                raise
            return _predict_free_text(example, model, error)
        example = normalize_capitals(grammar, example)
    if not isinstance(task, GraphTask):
        if graph_path:
            raise InputError(
                f"{quote_truncated(question)} is read as a question of the task {task.name!r}, which needs a "
                "premise. Questions about a graph file have forms such as 'Does X cause Y?' and "
                "'Are X and Y d-separated given {Z}?'."
            )
        return _solve_premise(task, example, model)

    query = grammar.parse_question(question)
    graph = (
        read_graph(graph_path, query.names + query.members)
        if graph_path
        else task.read_graph(example.premise)
    )
    if issues := task.validate_query(graph, query):
        raise InputError(issues[0].message)
    _log_ambiguous_names(graph.nodes)
    result = (
        search.find(graph, *query.names) if search else SearchResult(task.answer(graph, query), query, {})
    )
    p_yes = None
    # The models of a task with this flag are not told which nodes are latent.
    is_stated = not (task.excludes_latent_members and result.query and graph.latent & {*result.query.members})
    if result.query and is_stated and (model or len(graph.edges) <= MAX_DEFAULT_MODEL_EDGES):
        if graph_path or search or (graph.latent and UNOBSERVED not in task.grammar.statements):
            example = _format_example(task, graph, result.query)
        p_yes = _predict(task, example, model)
    return Answer(*result.solution, p_yes, graph.nodes, **result.fields)


def _match_search(question: str) -> tuple[FormalTask, Search] | None:
    for task in (task for task in list_tasks() if isinstance(task, GraphTask)):
        if task.search and any(
            template.pattern.match(question.strip()) for template in task.search.questions
        ):
            return task, task.search
    return None


def _solve_premise(task: FormalTask, example: Example, model: Model | None) -> Answer:
    variables = task.grammar.list_variables(example.premise)
    check_example(example)
    _log_ambiguous_names(variables)
    return Answer(*task.solve(example), _predict(task, example, model), variables)


def _predict_free_text(example: Example, model: Model | None, parse_error: InputError) -> Answer:
    """The default model is asked only about text like its training data, as it cannot detect other text."""
    variables = []
    if not model:
        try:
            graph, question_names, example = match_training_wordings(example)
        except InputError as error:
            raise InputError(
                f"{parse_error} Also, {error} For a prediction anyway, add --model {FREE_TEXT_MODEL}."
            ) from None
        if issues := [*find_cycle_issue(graph), *find_unknown_variable(question_names, graph.children)]:
            raise InputError(issues[0].message)
        _log_ambiguous_names(variables := graph.nodes)
        model = _load_bundled(FREE_TEXT_MODEL)
    if not model.reads_free_text:
        raise parse_error
    [p_yes] = models.run_prediction(model, [example])
    if p_yes is None:
        raise InputError(f"the model gave no usable answer, and the solver {parse_error}")
    log_info(f"No proof: {parse_error}")
    return Answer(bool(threshold_probability(p_yes)), None, p_yes, variables, predicted=True)


def _predict(task: Task, example: Example, model: Model | None) -> float | None:
    if not model and task.default_model:
        model = _load_bundled(task.default_model)
    return models.run_prediction(model, [example])[0] if model else None


def _load_bundled(name: str) -> Model:
    """By path, because a run directory of the same name would take precedence."""
    return models.load(models.list_bundled_models().get(name, name))


def _log_ambiguous_names(variables: list[str]) -> None:
    for message in find_ambiguous_names(variables):
        log_info(f"Check the names: {message}")


def _format_example(task: GraphTask, graph: Graph, query: Sentence) -> Example:
    """Write `graph` and `query` for a model. Nodes are numbered, since a file's names may hold anything."""
    numbers = {node: str(index) for index, node in enumerate(graph.nodes)}
    has_latents = UNOBSERVED in task.grammar.statements
    stated = MixedGraph.from_dag(graph) if has_latents else MixedGraph(graph.edges, [], [])
    premise = " ".join(write_statements(stated.rename(numbers)))
    hypothesis = query.template.write(
        *(numbers[name] for name in query.names), members=[numbers[name] for name in query.members]
    )
    # A premise cannot be empty, and an edge between two other nodes changes no answer.
    return Example(premise or CAUSES.write("a", "b"), hypothesis)
