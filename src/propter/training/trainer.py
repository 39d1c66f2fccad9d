"""The training loop: stages of optimizer steps, with validation, early stopping and checkpoints."""

import math
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from statistics import fmean
from typing import Any, Self, cast

import torch
from torch import Tensor, nn

from propter.errors import InputError
from propter.example import Example
from propter.models.serialization import get_model_class
from propter.models.trainable import EncodedExample, TrainableModel
from propter.training import sources
from propter.training.checkpoint import Checkpoint, TrainState
from propter.training.cuda_graphs import CudaGraphRunner, SupportsCudaGraph
from propter.training.dataloader import BatchSampler
from propter.training.distributed import DistributedContext, seed_torch
from propter.training.optim import ScheduledOptimizer
from propter.training.recipe import Recipe, StageConfig
from propter.training.sources import SourceData
from propter.training.tracking import MetricLogger
from propter.training.validator import compute_validation_metrics
from propter.utils.progress import log_info, progress_bar

MIN_CHECKPOINT_INTERVAL_SECONDS = 2.0
MAX_CHECKPOINT_TIME_FRACTION = 0.02

_CURVE_POINTS_PER_EPOCH = 10


class Trainer:
    """Call `train` to run the whole recipe, or `start_stage` and then `train_step` for single steps."""

    # Set by `start_stage`.
    stage: StageConfig
    optimizer: ScheduledOptimizer
    _total_steps: int
    _ddp_model: nn.Module
    _graph_runner: CudaGraphRunner | None

    def __init__(
        self,
        model: TrainableModel[Any],
        recipe: Recipe,
        source_data: Mapping[str, SourceData],
        context: DistributedContext,
    ) -> None:
        self.model = context.move_to_device(model)
        self.recipe = recipe
        self.source_data = source_data
        self.context = context
        self.state = TrainState()
        self._resumed_optimizer_state: dict[str, Tensor] = {}
        self._best_epoch_weights: dict[str, Tensor] = {}
        self._best_attempt_weights: dict[str, Tensor] = {}
        # Losses stay on the device until they are needed, since reading one waits for the GPU.
        self._pending_losses: list[Tensor] = []
        self._log_metrics: MetricLogger | None = None
        self._start_time = self._next_checkpoint_time = 0.0

    @classmethod
    def from_recipe(cls, recipe: Recipe, source_data: Mapping[str, SourceData] | None = None) -> Self:
        """Build a trainer with an untrained model. By default, `source_data` is loaded from `recipe`."""
        source_data = source_data or sources.load_sources(recipe)
        context = DistributedContext(get_model_class(recipe.model.kind), recipe.precision)
        with context.use_load_options():
            model = sources.build_model(recipe, source_data)
        return cls(model, recipe, source_data, context)

    def start_stage(self, stage_index: int) -> BatchSampler:
        """Create the stage's optimizer, and return the stage's batches."""
        batches = BatchSampler(self.recipe, stage_index, self.source_data)
        self.stage = self.recipe.stages[stage_index]
        self.model.stage_index = stage_index
        self._total_steps = len(batches)
        use_cuda_graphs = (
            self.context.device.type == "cuda"
            and self.context.world_size == 1
            and isinstance(self.model, SupportsCudaGraph)
        )
        self._graph_runner = None
        if use_cuda_graphs:
            self._graph_runner = CudaGraphRunner(self._run_capturable_step, self.context.device)
        self._ddp_model = self.context.wrap_ddp(self.model)
        self.optimizer = ScheduledOptimizer(self.model, self.stage, len(batches), capturable=use_cuda_graphs)
        self.optimizer.load_state_dict(self._resumed_optimizer_state)
        self._resumed_optimizer_state = {}
        return batches

    def train_step(self, batch: Sequence[EncodedExample]) -> Tensor:
        """Run forward, backward and update at the learning rate of `state.step`, and return the loss."""
        self.model.progress = self.state.step / self._total_steps
        self.optimizer.set_learning_rates(self.state.step)
        if self._graph_runner:
            inputs, labels = zip(*batch, strict=True)
            return self._graph_runner(cast(SupportsCudaGraph, self.model).collate(inputs, labels))
        loss = self._accumulate_gradients(batch)
        self._update_weights()
        return loss

    def time_steps(self, batches: Iterable[Sequence[EncodedExample]]) -> float:
        """Return the seconds that `train_step` takes on all of `batches`."""
        start_time = time.perf_counter()
        for batch in batches:
            self.train_step(batch)
        if self.context.device.type == "cuda":
            torch.cuda.synchronize(self.context.device)
        return time.perf_counter() - start_time

    def train(self, checkpoint_path: Path, log_metrics: MetricLogger | None = None) -> TrainState:
        """Run every stage and calibrate the model. Resume from `checkpoint_path` if it exists."""
        self._load_checkpoint(checkpoint_path)
        self._log_metrics = log_metrics
        self._start_time = time.monotonic() - self.state.seconds
        self._next_checkpoint_time = time.monotonic() + MIN_CHECKPOINT_INTERVAL_SECONDS

        state, stages = self.state, self.recipe.stages
        validation_examples = self._get_validation_examples(stages[-1])
        while state.stage < len(stages):
            self._train_stage(checkpoint_path)
            state.stage, state.step = state.stage + 1, 0
            if state.stage == len(stages) and self.recipe.attempts > 1 and validation_examples:
                self._finish_attempt(self._validate(validation_examples)["accuracy"])

        if self.recipe.calibrate_on:
            validation_examples = self.source_data[self.recipe.calibrate_on].validation
        with self.context.autocast():
            self.model.calibrate(validation_examples)
        state.seconds = time.monotonic() - self._start_time
        return state

    def _accumulate_gradients(self, batch: Sequence[EncodedExample]) -> Tensor:
        """Run forward and backward on this process's shard, and return the mean loss of all of `batch`."""
        accelerator = self.context.accelerator
        self.model.train()
        microbatches = self._split_shard(batch)
        total_loss = torch.zeros((), device=self.context.device)
        for index, (microbatch, weight) in enumerate(microbatches):
            inputs, labels = zip(*microbatch, strict=True)
            is_last = index == len(microbatches) - 1
            with nullcontext() if is_last else self.context.defer_gradient_sync(self._ddp_model):
                with self.context.autocast():
                    loss = self._ddp_model(inputs, labels) * weight
                accelerator.backward(loss)
            total_loss += loss.detach()
        return accelerator.reduce(total_loss, "mean")

    def _split_shard(self, batch: Sequence[EncodedExample]) -> list[tuple[Sequence[EncodedExample], float]]:
        """Return this process's microbatches of `batch`, each with the weight of its loss."""
        shard = self.context.shard(batch)
        example_weight = self.context.world_size / len(batch)  # gradients are averaged over processes
        microbatches = self.model.split_microbatches(shard) if shard else []
        weighted = [(microbatch, len(microbatch) * example_weight) for microbatch in microbatches]
        # Every process must join each collective: one per step under DDP, and one per pass under FSDP.
        min_count = max(self.context.all_gather([len(weighted)])) if self.context.uses_fsdp else 1
        return weighted + [(batch[:1], 0.0)] * (min_count - len(weighted))

    def _run_capturable_step(self, *tensors: Tensor) -> Tensor:
        self.model.train()
        with self.context.autocast():
            loss = cast(SupportsCudaGraph, self.model).compute_loss(*tensors)
        self.context.accelerator.backward(loss)
        self._update_weights()
        return loss.detach()

    def _update_weights(self) -> None:
        self.context.accelerator.clip_grad_norm_(self.model.parameters(), self.stage.clip_norm)
        self.optimizer.step()
        self.optimizer.zero_grad()

    def _train_stage(self, checkpoint_path: Path) -> None:
        state = self.state
        batches = self.start_stage(state.stage)
        rank_key = [self.context.rank] if self.context.rank else []  # rank 0 matches a single process
        title = f"Stage {state.stage + 1}" if len(self.recipe.stages) > 1 else "Training"
        with progress_bar(title, len(batches), state.step, keep=True) as on_progress:
            while state.step < len(batches) and self._count_epochs_since_best() != self.stage.patience:
                # With a seed for each step, a checkpoint needs no RNG state.
                seed_torch("step", self.recipe.seed, state.stage, state.step, *rank_key)
                self._pending_losses.append(self.train_step(batches[state.step]))
                state.step += 1
                on_progress(1)
                if state.step % batches.steps_per_epoch == 0 or state.step == len(batches):
                    self._finish_epoch(math.ceil(state.step / batches.steps_per_epoch))
                if self._is_checkpoint_due():
                    self._save_checkpoint(checkpoint_path)
        if self._best_epoch_weights:
            self.model.load_trainable_state_dict(self._best_epoch_weights)
            self._best_epoch_weights = {}
            best_epoch = state.epochs[-1 - self._count_epochs_since_best()]["epoch"]
            log_info(f"Keeping epoch {best_epoch}, which had the best validation {self.stage.metric}.")
        del self.optimizer, self._graph_runner  # frees their memory for the next stage

    def _finish_epoch(self, epoch: int) -> None:
        self._flush_losses()
        state, stage = self.state, self.stage
        examples = self._get_validation_examples(stage)
        validation = self._validate(examples) if examples else None
        losses, state.epoch_losses = state.epoch_losses, []
        stride = math.ceil(len(losses) / _CURVE_POINTS_PER_EPOCH)
        state.epochs.append(
            {
                "attempt": len(state.attempts) + 1,
                "stage": state.stage + 1,
                "epoch": epoch,
                "step": state.step,
                "loss": fmean(losses),
                "curve": [fmean(losses[start : start + stride]) for start in range(0, len(losses), stride)],
                "validation": validation,
            }
        )
        message = f"Epoch {epoch}/{stage.epochs}: loss {fmean(losses):.4f}"
        if validation:
            metric = "accuracy" if stage.metric == "loss" else stage.metric
            message += f", validation {metric} {validation[metric]:.3f}"
            if self._log_metrics:
                values = {f"validation/{name}": value for name, value in validation.items()}
                self._log_metrics(values, self._count_earlier_steps() + state.step)
        log_info(message)
        if stage.patience and self._count_epochs_since_best() == 0:
            self._best_epoch_weights = self._copy_weights()

    def _finish_attempt(self, accuracy: float) -> None:
        """Restart from the first stage with new weights, or load the best attempt's weights."""
        recipe, accuracies = self.recipe, self.state.attempts
        if accuracy > max(accuracies, default=-1):
            self._best_attempt_weights = self._copy_weights()
        accuracies.append(accuracy)
        if accuracy < recipe.goal and len(accuracies) < recipe.attempts:
            log_info(f"Accuracy is below {recipe.goal}. Attempt {len(accuracies) + 1} of {recipe.attempts}:")
            with self.context.use_load_options():
                new_model = sources.initialize_model(recipe, self.source_data, attempt=len(accuracies))
            weights = self.context.scatter_tensors(new_model.trainable_state_dict())
            self.model.load_trainable_state_dict(weights)
            self.state.stage = 0
        else:
            self.model.load_trainable_state_dict(self._best_attempt_weights)
            if max(accuracies) < recipe.goal:
                best_attempt = accuracies.index(max(accuracies)) + 1
                log_info(f"Keeping attempt {best_attempt}, which had the best validation accuracy.")

    def _flush_losses(self) -> None:
        """Read the pending losses from the device, log them, and raise InputError if one is not finite."""
        losses = [float(loss) for loss in self._pending_losses]
        self._pending_losses.clear()
        self.state.epoch_losses += losses
        if self._log_metrics:
            earlier_step_count = self._count_earlier_steps()
            for step, loss in enumerate(losses, start=self.state.step - len(losses)):
                values = {"loss": loss, **self.optimizer.get_learning_rates(step)}
                self._log_metrics(
                    {f"train/{name}": value for name, value in values.items()}, earlier_step_count + step + 1
                )
        if not math.isfinite(sum(self.state.epoch_losses)):
            raise InputError(f"training diverged by step {self.state.step:,}. Lower the learning rate.")

    def _is_in_current_stage(self, epoch: Mapping[str, Any]) -> bool:
        return (epoch["attempt"], epoch["stage"]) == (len(self.state.attempts) + 1, self.state.stage + 1)

    def _count_earlier_steps(self) -> int:
        """Return the steps of earlier stages and attempts. Trackers need a step that never decreases."""
        final_steps = {
            (epoch["attempt"], epoch["stage"]): epoch["step"]
            for epoch in self.state.epochs
            if not self._is_in_current_stage(epoch)
        }
        return sum(final_steps.values())

    def _count_epochs_since_best(self) -> int:
        values = [
            epoch["validation"][self.stage.metric]
            for epoch in self.state.epochs
            if self._is_in_current_stage(epoch) and epoch["validation"]
        ]
        if not values:
            return 0
        best_value = min(values) if self.stage.metric == "loss" else max(values)
        return len(values) - 1 - values.index(best_value)

    def _get_validation_examples(self, stage: StageConfig) -> list[Example]:
        source_names = self.recipe.get_source_weights(stage)
        return [example for name in source_names for example in self.source_data[name].validation]

    def _validate(self, examples: Sequence[Example]) -> dict[str, float]:
        return compute_validation_metrics(self.model, examples, self.context.get_validation_context())

    def _copy_weights(self) -> dict[str, Tensor]:
        return {name: tensor.clone() for name, tensor in self.model.trainable_state_dict().items()}

    def _load_checkpoint(self, path: Path) -> None:
        if not self.context.broadcast_from_main(path.exists):
            return
        stored = Checkpoint.load(path, self.model.kind) if self.context.is_main_process else Checkpoint()
        self.state = self.context.broadcast_from_main(lambda: stored.position)
        checkpoint = stored.map_tensors(self.context.scatter_tensors)
        self.model.load_trainable_state_dict(checkpoint.weights)
        self._resumed_optimizer_state = checkpoint.optimizer
        self._best_epoch_weights = checkpoint.best_weights
        self._best_attempt_weights = checkpoint.best_attempt
        log_info(f"Resuming stage {self.state.stage + 1} after step {self.state.step:,}.")

    def _is_checkpoint_due(self) -> bool:
        """Rank 0's clock decides. Under FSDP the other processes take part, to gather the shards."""
        is_due = self.context.is_main_process and time.monotonic() >= self._next_checkpoint_time
        return self.context.broadcast_from_main(lambda: is_due) if self.context.uses_fsdp else is_due

    def _save_checkpoint(self, path: Path) -> None:
        self._flush_losses()
        start_time = time.monotonic()
        self.state.seconds = start_time - self._start_time
        checkpoint = Checkpoint(
            position=self.state,
            weights=self.model.trainable_state_dict(),
            optimizer=self.optimizer.state_dict(),
            best_weights=self._best_epoch_weights,
            best_attempt=self._best_attempt_weights,
        ).map_tensors(self.context.gather_tensors)
        if self.context.is_main_process:
            checkpoint.save(path)
        save_seconds = time.monotonic() - start_time
        interval = max(MIN_CHECKPOINT_INTERVAL_SECONDS, save_seconds / MAX_CHECKPOINT_TIME_FRACTION)
        self._next_checkpoint_time = start_time + interval
