"""Contrast pairs for the four tasks whose own generators vary the question instead of the graph."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

from propter.graphs import Graph, trails
from propter.graphs.mixed_graph import MixedGraph
from propter.graphs.motifs import Motif
from propter.tasks import backdoor, dseparation, relevance
from propter.tasks.contrast_pairs import NO_FAILURE, Diagnosis, MotifGenerator
from propter.tasks.grammar import Sentence
from propter.tasks.graph_task import DOES_CAUSE
from propter.tasks.paths import BlockingGenerator, diagnose_open_trail


@dataclass(frozen=True)
class TransitivityMotifGenerator(MotifGenerator):
    has_set = False
    failures: ClassVar = {
        "reversed path": [
            Motif("x -> a | a -> x, a -> y | y -> a"),
            Motif("x -> a | y -> a, a => b, b -> y | b -> x"),
            Motif("x => a, a -> b | c -> d, b => y, y => c, d => x"),
        ],
        "common cause": [
            Motif("x -> a | a -> x, a -> y"),
            Motif("c -> x, x -> y | c -> y"),
            Motif("x -> a | a -> x, x -> d, a => y"),
            Motif("c => x, x => a, a -> b | c -> b, b => y"),
            Motif("x <=> c, x => a, a -> b | c -> b, b => y"),
        ],
        "common effect": [
            Motif("x -> a, a -> y | y -> a"),
            Motif("x -> y | x -> c, y -> c"),
            Motif("x => a, a -> y | y -> a, d -> y"),
            Motif("x => a, a -> b | a -> c, b => y, y => c"),
        ],
        "collider and fork": [
            Motif("x => a, a -> b | b -> a, b => y"),
        ],
        "disconnected": [
            Motif("x -> y | x -> b, a -> b | a -> y"),
            Motif("x => a, a -> y | a -> d, c -> d | c -> y"),
            Motif("x => a, a -> b | a -> d, b => y, c -> d | c -> b"),
        ],
    }

    def build_question(
        self, graph: MixedGraph, roles: Mapping[str, str], members: tuple[str, ...]
    ) -> Sentence:
        return Sentence(DOES_CAUSE, (roles["x"], roles["y"]))

    def diagnose_query(self, dag: Graph, question: Sentence) -> Diagnosis:
        cause, effect = question.names
        if path := dag.find_directed_path(cause, effect):
            return Diagnosis(NO_FAILURE, path)
        if effect in (ancestors := dag.get_ancestral_set([cause])):
            return Diagnosis("reversed path")
        if ancestors & dag.get_ancestral_set([effect]):
            return Diagnosis("common cause")
        if dag.find_descendants(cause).keys() & dag.find_descendants(effect):
            return Diagnosis("common effect")
        is_connected = effect in MixedGraph(dag.edges, [], []).to_skeleton().find_descendants(cause)
        return Diagnosis("collider and fork" if is_connected else "disconnected")


@dataclass(frozen=True)
class RelevanceMotifGenerator(MotifGenerator):
    failures: ClassVar = {
        "no path": [
            Motif("x -> a | a -> x, a -> y"),
            Motif("x -> a, a -> y | y -> a"),
            Motif("m -> x, x -> y | m -> y", "m"),
            Motif("x => a, a -> b | b -> a, b => y"),
            Motif("x => a, a -> b | b -> a, b => y, a => m", "m"),
            Motif("m => x, x => a, a -> b | m -> b, b => y", "m"),
        ],
        "path through set": [
            Motif("x -> m, x -> y | m -> y", "m"),
            Motif("x -> m, m -> y, x -> a | a -> x, a => y", "m"),
            Motif("x => m, x => a, a -> b | m -> b, b => y", "m"),
            Motif("x -> m, m => y, x => a, a -> b | b -> a, b => y", "m"),
            Motif("x => m, m -> y, x => a, a -> b | a -> n, b => y, n -> y", "mn"),
        ],
    }

    def build_question(
        self, graph: MixedGraph, roles: Mapping[str, str], members: tuple[str, ...]
    ) -> Sentence:
        return Sentence(relevance.HELD_FIXED, (roles["x"], roles["y"]), members)

    def diagnose_query(self, dag: Graph, question: Sentence) -> Diagnosis:
        if path := relevance.find_unblocked_path(dag, question):
            return Diagnosis(NO_FAILURE, path)
        return Diagnosis("path through set" if dag.find_directed_path(*question.names) else "no path")


@dataclass(frozen=True)
class DSeparationMotifGenerator(MotifGenerator):
    failures: ClassVar = {
        "open chain": [
            Motif("x -> m, y -> m | m -> y"),
            Motif("x -> m, m -> y | x -> y", "m"),
            Motif("x => a, b -> a | a -> b, b => y"),
            Motif("y => a, a => m, m -> b | a -> b, b => x", "m"),
            Motif("m -> x, m -> y, x => a, b -> a | a -> b, b => y", "m"),
        ],
        "open fork": [
            Motif("x -> m | m -> x, y -> m | m -> y"),
            Motif("a => x, a => m, m -> y | a -> y", "m"),
            Motif("x <=> a, b -> a | a -> b, b => y"),
            Motif("a => x, a => m, m -> b | a -> b, b => y", "m"),
            Motif("x -> m, m -> y, a => y, a => b, c -> b | b -> c, c => x", "m"),
        ],
        # Each path of these motifs is the only trail from x to y.
        "conditioned collider": BlockingGenerator.failures["conditioned collider"],
        "conditioned descendant": BlockingGenerator.failures["conditioned descendant"],
    }

    def build_question(
        self, graph: MixedGraph, roles: Mapping[str, str], members: tuple[str, ...]
    ) -> Sentence:
        template = dseparation.CONDITIONAL if members else dseparation.UNCONDITIONAL
        return Sentence(template, (roles["x"], roles["y"]), members)

    def diagnose_query(self, dag: Graph, question: Sentence) -> Diagnosis:
        if not (trail := dseparation.find_active_trail(dag, question)):
            return Diagnosis(NO_FAILURE)
        if (diagnosis := diagnose_open_trail(dag, trail, question.members)).failure in self.failures:
            return diagnosis
        is_fork = trail[1] in dag.parents[trail[0]] and trail[-2] in dag.parents[trail[-1]]
        return Diagnosis("open fork" if is_fork else "open chain", trail)


@dataclass(frozen=True)
class BackdoorMotifGenerator(MotifGenerator):
    failures: ClassVar = {
        "descendant in set": [
            Motif("m -> x | x -> m, m -> y, x -> y", "m"),
            Motif("x -> y, m -> x | x -> m, m -> y | y -> m", "m"),
            Motif("x => a, a => y, d -> a | a -> d", "d"),
            Motif("x => y, x => a, b -> a | a -> b, b => d", "d"),
            Motif("w => x, w -> y, x -> y, x => a, b -> a | a -> b, b => d", "wd"),
        ],
        "open backdoor trail": [
            Motif("x -> a | a -> x, a -> y, x -> y"),
            Motif("x -> y, a => x, a => m, m -> y | a -> y", "m"),
            Motif("x -> y, x <=> c, b -> c | c -> b, b => y"),
            Motif("x => y, a => x, a => m, m -> b | a -> b, b => y", "m"),
            Motif("x -> y, w -> x, w -> y, x <=> a, a => m, m -> y | a -> y", "wm"),
        ],
        "opened collider": [
            Motif("x -> y, x <=> c, c -> b | b -> c, b => y", "c"),
            Motif("x => y, a => x, a => c, c -> b | b -> c, b => y", "c"),
            Motif("x -> y, x <=> c, c <=> y, d -> c | c -> d", "d"),
        ],
        "latent member": [
            Motif("x => y, w => x, w => y, d => x, latent d | latent w", "w"),
            Motif("x -> y, a => x, a => w, w => y, latent a | latent w", "w"),
            Motif("x => y, a => w, w => x, a => y, latent a | latent w", "w"),
        ],
    }

    def build_question(
        self, graph: MixedGraph, roles: Mapping[str, str], members: tuple[str, ...]
    ) -> Sentence:
        return Sentence(backdoor.IS_BACKDOOR, (roles["x"], roles["y"]), members)

    def diagnose_query(self, dag: Graph, question: Sentence) -> Diagnosis:
        if latent := [member for member in question.members if member in dag.latent]:
            return Diagnosis("latent member", latent[:1])
        if not (trail := backdoor.find_violation(dag, question)):
            return Diagnosis(NO_FAILURE)
        if trail[-1] in question.members:
            return Diagnosis("descendant in set", trail)
        return Diagnosis(
            "opened collider" if trails.list_colliders(dag, trail) else "open backdoor trail", trail
        )
