"""Published data sets. To add one, write a module that defines `SPEC`, and list it here."""

from propter.data.benchmarks import (
    asynchow,
    catbench,
    causal_axioms,
    cladder,
    clear,
    corr2cause_data,
    counterbench,
    eventstoryline,
    mscomplextasks,
    peko,
    proscript,
    worfbench,
    workflows,
)
from propter.data.benchmarks.base import BENCHMARK_KEY, BenchmarkLayout
from propter.example import Example

SPECS = (
    catbench.SPEC,
    peko.SPEC,
    eventstoryline.SPEC,
    proscript.SPEC,
    proscript.TRAIN_SPEC,
    asynchow.SPEC,
    mscomplextasks.SPEC,
    worfbench.SPEC,
    workflows.SPEC,
    causal_axioms.SPEC,
    corr2cause_data.SPEC,
    clear.SPEC,
    cladder.SPEC,
    counterbench.SPEC,
)

_LAYOUTS = {spec.name: spec.layout for spec in SPECS}


def get_benchmark(example: Example) -> BenchmarkLayout | None:
    """Return the layout of the question-answering benchmark that `example` is from, if any."""
    return _LAYOUTS.get(str(example.meta.get(BENCHMARK_KEY)))
