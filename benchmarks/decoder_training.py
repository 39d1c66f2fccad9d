"""Training throughput of `decoder-paper` and of a stock GPT2LMHeadModel of the same size.

    python benchmarks/decoder_training.py [--steps N]

Each model takes complete optimizer steps on TS2.
"""

import argparse
import random
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import chain

import peers
import torch
import torch.nn.functional as F
from measure import measure_min_seconds
from torch.profiler import ProfilerActivity, profile

from propter.models.gpt import NO, YES
from propter.training import sources
from propter.training.distributed import has_fast_bf16
from propter.training.recipe import Precision
from propter.training.recipe_loader import find_recipe, override_settings, read_recipe
from propter.training.trainer import Trainer

RECIPE = override_settings(read_recipe(find_recipe("decoder-paper")), {"count": 20_000})
[STAGE] = RECIPE.stages
DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
REPEAT_COUNT = 4 if DEVICE.type == "cuda" else 2  # a CUDA graph is captured at a batch shape's second use
PEAK_MATRIX_SIZE = 2_048

Workload = Callable[[], float]  # runs the training steps, and returns once the device has finished them


def build_propter_workload(precision: Precision, step_count: int) -> Workload:
    trainer = Trainer.from_recipe(replace(RECIPE, precision=precision))
    batches = trainer.start_stage(0)
    return partial(trainer.time_steps, [batches[step] for step in range(step_count)])


def build_stock_workload(dropout: float, step_count: int) -> Workload:
    """The optimizer is fused AdamW, the default of transformers' Trainer."""
    source_data = sources.load_sources(RECIPE)
    model = peers.build_stock_gpt2(sources.build_model(RECIPE, source_data), dropout).to(DEVICE).train()
    examples = [example for data in source_data.values() for example in chain(*data.encoded_groups)]
    optimizer = torch.optim.AdamW(model.parameters(), STAGE.lr, fused=True)

    def run_steps() -> float:
        for step in range(step_count):
            batch, labels = zip(*random.Random(step).sample(examples, STAGE.batch_size), strict=True)
            targets = torch.tensor([YES if label else NO for label in labels], device=DEVICE)
            loss = F.cross_entropy(peers.compute_answer_logits(model, batch), targets)
            loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), STAGE.clip_norm)
            optimizer.step()
            optimizer.zero_grad()
        return loss.item()  # synchronizes with a GPU

    return run_steps


def measure_flops_utilization(step_count: int = 3) -> tuple[float, float]:
    """Return the fraction of a CPU's peak fp32 matmul rate over whole steps, and over their matmuls only."""
    workload = build_propter_workload("fp32", step_count)
    matrix = torch.randn(PEAK_MATRIX_SIZE, PEAK_MATRIX_SIZE)
    peak_seconds, total_seconds = measure_min_seconds(3, lambda: matrix @ matrix, workload)
    with profile(activities=[ProfilerActivity.CPU], with_flops=True) as profiler:
        workload()
    matmuls = [event for event in profiler.key_averages() if event.key in ("aten::mm", "aten::addmm")]
    ideal_seconds = sum(event.flops for event in matmuls) / (2 * PEAK_MATRIX_SIZE**3) * peak_seconds
    matmul_seconds = sum(event.cpu_time_total for event in matmuls) / 1e6
    return ideal_seconds / total_seconds, ideal_seconds / matmul_seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=1, help="per measurement")
    step_count = parser.parse_args().steps

    workloads = {
        "stock GPT-2": build_stock_workload(0.1, step_count),
        "stock GPT-2, no dropout": build_stock_workload(0.0, step_count),
        "decoder-paper, fp32": build_propter_workload("fp32", step_count),
    }
    if has_fast_bf16(DEVICE):
        workloads["decoder-paper, bf16"] = build_propter_workload("bf16", step_count)
    times = measure_min_seconds(REPEAT_COUNT, *workloads.values())

    print(f"{DEVICE}, {torch.get_num_threads()} threads, {step_count} steps of {STAGE.batch_size} questions")
    for name, seconds in zip(workloads, times, strict=True):
        throughput = step_count * STAGE.batch_size / seconds
        print(f"{name:<24} {throughput:8.1f} questions/s {times[0] / seconds:6.1f}x")


if __name__ == "__main__":
    main()
