"""Speed ratios of Propter to a baseline, or to itself at another size. Both terms come from the same run."""

import gc
import operator
import random
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import networkx as nx
import peers
import torch
from decoder_training import measure_flops_utilization
from measure import PROPTER_COMMAND, measure_min_seconds, measure_process, measure_seconds

import propter
from propter.data import dataset
from propter.graphs.readers import read_graph
from propter.models.gpt import GPT, GPTConfig
from propter.tasks import dseparation

TS2_ROW_COUNT = 174_000
STOCK_SAMPLE_SIZE = 8  # questions per set; stock GPT-2 would take half an hour on all of them


class Ratio(NamedTuple):
    description: str
    value: float
    target: str


def benchmark_startup() -> Iterator[Ratio]:
    propter.generate("flipped-7", count=20, output="few.jsonl")
    commands = ["--help", "list", "generate ts2 --count 20", "audit few.jsonl", "predict solver few.jsonl"]
    programs = [[sys.executable, "-c", "import torch"]]
    programs += [[*PROPTER_COMMAND, *command.split()] for command in commands]
    repeats = [[measure_process(*program).seconds for program in programs] for _ in range(5)]
    import_seconds, *times = map(min, zip(*repeats, strict=True))
    for command, seconds in zip(commands, times, strict=True):
        yield Ratio(f"`{command}`: time against `import torch`", seconds / import_seconds, "at most 0.2")


def benchmark_generation() -> Iterator[Ratio]:
    seconds, baseline_seconds = measure_min_seconds(
        3, lambda: propter.generate("ts2"), lambda: peers.generate_ts2_with_networkx(TS2_ROW_COUNT)
    )
    description = "Generating TS2: speed against a loop with `networkx.has_path`"
    yield Ratio(description, baseline_seconds / seconds, "at least 3")


def benchmark_dseparation(graph_path: Path | None) -> Iterator[Ratio]:
    """Only Propter's time includes parsing the graph and the questions."""
    if not graph_path:
        nx.write_edgelist(nx.gn_graph(724, seed=7).reverse(), graph_path := Path("network.txt"), data=False)
    examples = propter.generate("dseparation", settings={"graph": str(graph_path)}, count=1_000, seed=7)
    graph = nx.DiGraph(read_graph(graph_path).children)
    queries = [dseparation.TASK.grammar.parse_question(example.hypothesis) for example in examples]
    actual, expected = list[float | None](), list[bool]()
    seconds = measure_seconds(lambda: actual.extend(propter.load("solver").predict(examples)))
    baseline_seconds = measure_seconds(
        lambda: expected.extend(nx.is_d_separator(graph, *names, set(given)) for _, names, given in queries)
    )
    if actual != expected:
        raise RuntimeError(
            f"Propter and networkx differ on {sum(map(operator.ne, actual, expected))} labels."
        )
    description = f"d-separation on {len(graph)} nodes: speed against `networkx.is_d_separator`"
    yield Ratio(description, baseline_seconds / seconds, "at least 10")


def benchmark_inference(test_data: str) -> Iterator[Ratio]:
    """Stock GPT-2's time is extrapolated from a sample of each set, and excludes tokenization."""
    test_sets, model = dataset.load_datasets(test_data), propter.load("transitivity")
    stock_model = peers.build_stock_gpt2(decoder := GPT(GPTConfig())).eval()
    seconds = baseline_seconds = 0.0
    for test_set in test_sets:
        seconds += measure_seconds(partial(model.predict, test_set.examples))
        batch = list(map(decoder.encode, random.Random(0).sample(test_set.examples, STOCK_SAMPLE_SIZE)))
        with torch.inference_mode():
            sample_seconds = measure_seconds(partial(peers.compute_answer_logits, stock_model, batch))
        baseline_seconds += sample_seconds * len(test_set.examples) / STOCK_SAMPLE_SIZE
    description = f"`looped` on {len(test_sets)} sets: speed against stock GPT-2"
    yield Ratio(description, baseline_seconds / seconds, "at least 100")


def benchmark_graph_size() -> Iterator[Ratio]:
    for name, max_ratio in {"transitivity": 20, "transformer": 30, "transformer-causal": 30}.items():
        model = propter.load(name)
        for count in (2, 20):
            suites = [propter.generate(f"chain-{size}", count=count, seed=7) for size in (100, 1_000)]
            small, large = measure_min_seconds(3, *(partial(model.predict, suite) for suite in suites))
            description = f"`{name}`, {count} questions: time at 1,000 nodes against 100"
            yield Ratio(description, large / small, f"at most {max_ratio}")
        propter.generate("chain-1000", count=20, seed=7, output="large.jsonl")
        usage = measure_process(*PROPTER_COMMAND, "predict", name, "large.jsonl")
        yield Ratio(f"`{name}` at 1,000 nodes: peak gigabytes", usage.peak_megabytes / 1_000, "under 2")


def benchmark_training() -> Iterator[Ratio]:
    step_utilization, matmul_utilization = measure_flops_utilization()
    yield Ratio("`decoder-paper`: matmul rate against the machine's peak", matmul_utilization, "at least 0.7")
    yield Ratio("The same, over the whole step's time", step_utilization, "none")


def benchmark_scaling() -> Iterator[Ratio]:
    sizes = TS2_ROW_COUNT, 10 * TS2_ROW_COUNT
    for command in [
        "generate ts2 --count {0} -o {0}.jsonl",
        "predict solver {0}.jsonl",
        "evaluate solver {0}.jsonl",
    ]:
        small, large = (measure_process(*PROPTER_COMMAND, *command.format(size).split()) for size in sizes)
        description = f"`{command.split()[0]}`, {sizes[1]:,} rows against {sizes[0]:,}"
        yield Ratio(f"{description}: time", large.seconds / small.seconds, "about 10")
        yield Ratio(f"{description}: memory", large.peak_megabytes / small.peak_megabytes, "about 1")


def benchmark_solvers() -> Iterator[Ratio]:
    def measure_suite(suite: str) -> float:
        # Each repeat has a new seed, since parsed premises are cached.
        repeats = (propter.generate(suite, count=6, seed=seed) for seed in (7, 8, 9))
        return min(measure_seconds(partial(propter.predict, "solver", examples)) for examples in repeats)

    gc.freeze()  # otherwise only the larger size would trigger a collection of the benchmark's objects
    for family in ("dag", "dseparation", "relevance", "backdoor"):
        growth = measure_suite(f"{family}-10000") / measure_suite(f"{family}-1000")
        yield Ratio(f"The solver on `{family}`, 10,000 nodes against 1,000: time", growth, "about 10")
