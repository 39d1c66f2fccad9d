"""Named components that users extend from their own code or through entry points."""

from collections.abc import Mapping
from functools import cached_property
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from propter.errors import InputError, format_suggestion

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

T = TypeVar("T")


class Registry(Generic[T]):
    """Maps names to components. A name is only ever looked up, so a file cannot cause an import."""

    def __init__(
        self, entry_point_group: str, noun: str, name_attribute: str, builtins: Mapping[str, str]
    ) -> None:
        """`builtins` maps each name to "module:attribute", which is imported on first use."""
        self._entry_point_group = entry_point_group
        self._noun = noun  # for error messages
        self._name_attribute = name_attribute
        self._builtins = builtins
        self.registered: dict[str, T] = {}

    @cached_property
    def _entry_points(self) -> dict[str, "EntryPoint"]:
        from importlib.metadata import entry_points  # slow to import

        installed = entry_points(group=self._entry_point_group)
        return {entry.name: entry for entry in installed if entry.name not in self._builtins}

    def register(self, name: str, component: T) -> None:
        """A repeated `name` replaces the earlier component, so that a notebook cell can run twice."""
        if name in self._builtins:
            raise InputError(f"{name!r} is a built-in {self._noun}. Choose another {self._name_attribute}.")
        self.registered[name] = component

    def list_names(self) -> list[str]:
        """Return the registered names first, then those of entry points, then the built-in ones."""
        return list(dict.fromkeys([*self.registered, *self._entry_points, *self._builtins]))

    def get(self, name: str) -> T:
        if name in self._builtins:
            return resolve_name(self._builtins[name])
        if name in self.registered:
            return self.registered[name]
        if name in self._entry_points:
            return self._load_entry_point(self._entry_points[name])
        raise InputError(
            f"unknown {self._noun} {name!r}.{format_suggestion(name, self.list_names())} "
            f"A custom {self._noun} must be registered first."
        )

    def _load_entry_point(self, entry: "EntryPoint") -> T:
        package = entry.dist.name if entry.dist else entry.module
        subject = f"the {entry.group} entry point '{entry.name} = {entry.value}'"
        advice = f"Fix or uninstall the package {package!r}."
        try:
            component = entry.load()
        except Exception as error:  # importing a plugin can raise anything
            raise InputError(
                f"{subject} failed to load ({type(error).__name__}: {error}). {advice}"
            ) from error
        if getattr(component, self._name_attribute, None) != entry.name:
            raise InputError(f"{subject} must have the `{self._name_attribute}` {entry.name!r}. {advice}")
        return component


MODEL_REGISTRY = Registry[Any](
    "propter.models",
    "kind of model",
    "kind",
    {
        "looped-transformer": "propter.models.looped_transformer.transformer:LoopedTransformer",
        "looped": "propter.models.recurrent_gnn:RecurrentGNN",
        "pairwise": "propter.models.pairwise_gnn:PairwiseGNN",
        "decoder": "propter.models.gpt:GPT",
        "spans": "propter.models.span_pair.classifier:SpanPairClassifier",
        "seq2seq": "propter.models.seq2seq:Seq2Seq",
        "language": "propter.models.llm.language_model:LanguageModel",
        "positions": "propter.models.position_baseline:PositionBaseline",
    },
)
TASK_REGISTRY = Registry[Any](
    "propter.tasks",
    "task",
    "name",
    {
        "transitivity": "propter.tasks.transitivity:TASK",
        "dseparation": "propter.tasks.dseparation:TASK",
        "relevance": "propter.tasks.relevance:TASK",
        "backdoor": "propter.tasks.backdoor:TASK",
        "corr2cause": "propter.tasks.corr2cause:TASK",
        "everyday": "propter.tasks.paraphrased_transitivity:TASK",
        "blocking": "propter.tasks.paths:BLOCKING_TASK",
        "backdoor-path": "propter.tasks.paths:BACKDOOR_PATH_TASK",
        "frontdoor": "propter.tasks.frontdoor:TASK",
        "instrument": "propter.tasks.instrument:TASK",
        "identification": "propter.tasks.identification:TASK",
        "equivalence": "propter.tasks.equivalence:TASK",
        "association": "propter.tasks.quantitative.tasks:ASSOCIATION_TASK",
        "intervention": "propter.tasks.quantitative.tasks:INTERVENTION_TASK",
        "counterfactual": "propter.tasks.quantitative.tasks:COUNTERFACTUAL_TASK",
        "curriculum": "propter.tasks.curriculum.generator:TASK",
        "prose": "propter.tasks.rendering.prose:TASK",
        "plans": "propter.tasks.plans:TASK",
        "preconditions": "propter.tasks.preconditions:TASK",
        "clear": "propter.tasks.clear:TASK",
    },
)
