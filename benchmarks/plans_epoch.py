"""Seconds per epoch of CaT-Bench for `spans` and `seq2seq`, on the same pretrained model.

    python benchmarks/plans_epoch.py [--data DIRECTORY] [--pretrained NAME] [--steps N]

Both use their built-in recipes. `spans` is timed over a whole epoch. An epoch of `seq2seq` takes hours,
so its time is extrapolated from a few steps, which are interleaved with those of `spans`.
"""

import argparse

from propter.training.dataloader import BatchSampler
from propter.training.recipe_loader import find_recipe, override_data, override_settings, read_recipe
from propter.training.trainer import Trainer


def prepare_trainer(recipe_name: str, data: str, pretrained: str) -> tuple[Trainer, BatchSampler]:
    recipe = override_data(read_recipe(find_recipe(recipe_name)), data)
    trainer = Trainer.from_recipe(override_settings(recipe, {"pretrained": pretrained}))
    batches = trainer.start_stage(0)
    trainer.train_step(batches[0][:2])  # warm-up
    return trainer, batches


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default="catbench")
    parser.add_argument("--pretrained", default="google/flan-t5-base")
    parser.add_argument("--steps", type=int, default=2, help="timed steps of seq2seq")
    options = parser.parse_args()

    spans_trainer, spans_batches = prepare_trainer("plans", options.data, options.pretrained)
    seq2seq_trainer, seq2seq_batches = prepare_trainer("seq2seq-base-plans", options.data, options.pretrained)
    epoch_steps = seq2seq_batches.steps_per_epoch
    spans_seconds = seq2seq_seconds = 0.0
    for offset in range(options.steps):
        steps = range(offset, spans_batches.steps_per_epoch, options.steps)
        spans_seconds += spans_trainer.time_steps(spans_batches[step] for step in steps)
        seq2seq_seconds += seq2seq_trainer.time_steps([seq2seq_batches[offset]]) * epoch_steps / options.steps

    print(f"{options.pretrained}; {spans_trainer.context}")
    print(f"seq2seq {seq2seq_seconds:9,.0f} s per epoch, from {options.steps} of its {epoch_steps} steps")
    print(f"spans   {spans_seconds:9,.0f} s per epoch, {seq2seq_seconds / spans_seconds:.0f}x as fast")


if __name__ == "__main__":
    main()
