import os
from dataclasses import dataclass, field

import pytest

import propter
from propter.training import trainer

MODELS = {
    "looped": 'kind = "looped", width = 8, steps = 2',
    "decoder": 'kind = "decoder", layers = 1, heads = 2, width = 8, dropout = 0.1',
}
# The stages have 9 and 8 steps.
RECIPE = """
model = {{ {model} }}
sources.plain = {{ data = "occ", count = 40, validation = "validation.jsonl" }}
sources.flipped = {{ data = "transitivity", count = 20, validation = "validation.jsonl" }}

[[stages]]
mix = {{ plain = 1 }}
epochs = 3
batch_size = 16
patience = 5
lr = 0.3

[[stages]]
mix = {{ plain = 0.5, flipped = 2 }}
epochs = 2
batch_size = 16
optimizer = "muon"
"""


@dataclass
class StepSpy:
    batches: list = field(default_factory=list)
    interrupt_after: tuple[int, ...] = ()  # numbers of recorded steps at which to raise KeyboardInterrupt


@pytest.fixture(autouse=True)
def _skip_report_and_fsync(monkeypatch):
    """These take longer than a tiny run's training, and no test here depends on them."""
    monkeypatch.setattr("propter.api.report", lambda directory: None)
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)


@pytest.fixture
def recipe(write, request):
    """The path of a two-stage recipe. Parametrize it indirectly with a key of MODELS."""
    propter.generate("flipped-4", count=20, output="validation.jsonl")
    return write("small.toml", RECIPE.format(model=MODELS[getattr(request, "param", "looped")]))


@pytest.fixture
def step_spy(monkeypatch):
    """Record each training batch, and save a checkpoint after every step."""
    spy = StepSpy()
    train_step = trainer.Trainer.train_step

    def record_step(self, batch):
        loss = train_step(self, batch)
        spy.batches.append(batch)
        if len(spy.batches) in spy.interrupt_after:
            raise KeyboardInterrupt
        return loss

    monkeypatch.setattr(trainer.Trainer, "train_step", record_step)
    monkeypatch.setattr(trainer, "MIN_CHECKPOINT_INTERVAL_SECONDS", 0)
    monkeypatch.setattr(trainer, "MAX_CHECKPOINT_TIME_FRACTION", 1)
    return spy
