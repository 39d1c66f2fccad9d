"""Tests with the real packages and a real server. Imports are local, since `make test` lacks the extras."""

import json
import math
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from urllib.request import urlopen

import pytest
from benchmark_rows import build_cladder_row, build_clear_row, build_counterbench_row
from tiny_models import train_tiny_model

import propter
from propter import Example, InputError
from propter.data.files import write_rows

pytestmark = [pytest.mark.integration, pytest.mark.usefixtures("temp_cache")]

SINGLE_STEP_SETTINGS = {
    "max_steps": 1,
    "per_device_train_batch_size": 4,
    "logging_steps": 1,
    "use_cpu": True,
    "bf16": False,
}


@pytest.fixture(scope="module")
def exported_model(tiny_llama, tmp_path_factory):
    directory = tmp_path_factory.mktemp("fine_tuned")
    return str(propter.export(train_tiny_model(tiny_llama, directory / "run"), directory / "exported"))


@pytest.fixture
def suite():
    propter.generate("flipped-7", count=40, output="suite.jsonl")
    return "suite.jsonl"


@pytest.fixture
def llama_server(exported_model, monkeypatch):
    from gguf_files import convert_to_gguf

    convert_to_gguf(exported_model, "model.gguf")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    options = f"--model model.gguf --host 127.0.0.1 --port {port} --threads 1 --ctx-size 2048 --parallel 2"
    with subprocess.Popen(["llama-server", *options.split()]) as process:
        try:
            while process.poll() is None and not is_healthy(port):
                time.sleep(0.1)
            monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{port}/v1")
            monkeypatch.delenv("OPENAI_API_KEY", raising=False)
            yield
        finally:
            process.kill()


def read_p_yes(directory):
    return [
        json.loads(line)["p_yes"] for line in Path(directory, "predictions.jsonl").read_text().splitlines()
    ]


def is_healthy(port):
    with suppress(OSError), urlopen(f"http://127.0.0.1:{port}/health"):
        return True


def test_llama_server_predictions_match_local_model(llama_server, exported_model, suite):
    served = propter.evaluate("openai:tiny", suite, output="served")
    local = propter.evaluate(f"hf:{exported_model}", suite, output="local")
    assert read_p_yes("served") == pytest.approx(read_p_yes("local"), abs=0.01)
    assert served.metadata["usage"]["prompt_tokens"] == local.metadata["usage"]["prompt_tokens"]
    assert propter.evaluate("openai:tiny", suite).metadata["usage"]["requests"] == 0
    assert propter.evaluate("openai:tiny", suite, settings={"max_tokens": 1}).results[0].unanswered == 40
    with pytest.raises(InputError, match="context"):
        propter.evaluate("openai:tiny", suite, settings={"shots": 40})


def test_llama_server_constrains_the_plan_reply_to_its_schema(llama_server):
    """The model was trained to answer Yes or No, so only the server's grammar can make it write JSON."""
    model = propter.load("openai:tiny", {"max_tokens": 400})
    plan = propter.plan(text="1. Boil.\n2. Drain.", model=model)
    assert list(plan.reasons) == [edge[:2] for edge in plan.edges]
    assert 1 <= model.usage["requests"] <= 2
    assert propter.plan(text="1. Boil.\n2. Drain.", model=model) == plan
    assert model.usage["cached_replies"] == 1


@pytest.mark.parametrize(("task", "scoring"), [("propter_choice", "likelihood"), ("propter_text", "text")])
def test_lm_eval_scores_match_evaluate(tiny_llama, exported_model, suite, task, scoring):
    # Random weights give varied likelihoods.
    model = tiny_llama if scoring == "likelihood" else exported_model
    directory = subprocess.check_output(
        [sys.executable, "-m", "propter.integrations.lm_eval"], text=True
    ).strip()
    metadata = json.dumps({"propter": {"data": suite, "shots": 2}})
    options = f"--tasks {task} --apply_chat_template --device cpu --log_samples --output_path out"
    arguments = ["--model_args", f"pretrained={model}", "--include_path", directory, "--metadata", metadata]
    subprocess.run([sys.executable, "-m", "lm_eval", *options.split(), *arguments], check=True)

    settings = {"shots": 2, "scoring": scoring, "max_tokens": 256}
    [result] = propter.evaluate(f"hf:{model}", suite, settings=settings, output="propter").results
    harness_result = json.loads(next(Path("out").rglob("results*.json")).read_text())["results"][task]
    assert harness_result["acc,none"] == result.scores.accuracy > 0
    if scoring == "likelihood":
        samples = map(json.loads, next(Path("out").rglob("samples*.jsonl")).read_text().splitlines())
        log_odds = [
            float(sample["filtered_resps"][1][0]) - float(sample["filtered_resps"][0][0])
            for sample in samples
        ]
        p_yes = [1 / (1 + math.exp(-logit)) for logit in log_odds]
        assert p_yes == pytest.approx(read_p_yes("propter"), abs=1e-4)


def test_inspect_task_loads_by_entry_point_and_grades_replies(write):
    import inspect_ai
    from inspect_ai.model import ModelOutput, ModelUsage, get_model

    replies = [("**No**", "stop"), ("Answer: yes", "stop"), ("Not necessarily", "stop"), ("No", "max_tokens")]
    outputs = [ModelOutput.from_content("mockllm", text, stop_reason=reason) for text, reason in replies]
    for output in outputs:
        output.usage = ModelUsage()  # otherwise Inspect downloads a tokenizer to count tokens
    path = write("a.jsonl", [(f"{name} causes b.", f"Does b cause {name}?", "No") for name in "wxyz"])
    model = get_model("mockllm/model", custom_outputs=outputs)
    [log] = inspect_ai.eval("propter/causal", model=model, task_args={"data": str(path)}, display="none")
    metrics = log.results.scores[0].metrics
    assert (metrics["accuracy"].value, metrics["unanswered"].value) == (0.25, 0.5)


@pytest.mark.parametrize(("proofs", "chat"), [(False, True), (True, True), (False, False)])
def test_sft_data_trains_for_one_step(tiny_llama, suite, proofs, chat):
    from trl import SFTConfig, SFTTrainer

    from propter.integrations.trl import grpo_data, reward, sft_data

    data = sft_data(suite, proofs=proofs, chat=chat)
    assert reward(data["completion"], grpo_data(suite)["answer"]) == [1] * 40
    assert ("→" in str(data[:]["completion"])) == proofs
    trainer = SFTTrainer(tiny_llama, SFTConfig("out", **SINGLE_STEP_SETTINGS), train_dataset=data)
    trainer.train()
    assert trainer.state.log_history[0]["grad_norm"] > 0


def test_reward_is_zero_for_contradictory_reply():
    from propter.integrations.trl import reward

    replies = ["Answer: Yes\nAnswer: No", "<answer>No</answer><answer>Yes</answer>", r"No. \boxed{Yes}"]
    assert reward(replies, ["Yes"] * 3) == [0, 0, 1]
    assert reward([[{"role": "assistant", "content": reply}] for reply in replies], ["No"] * 3) == [0, 0, 0]


def test_sft_data_with_proofs_rejects_wrong_label():
    from propter.integrations.trl import sft_data

    with pytest.raises(InputError, match="the label is wrong"):
        sft_data([Example("a causes b.", "Does a cause b?", "No")], proofs=True)


def test_grpo_data_and_reward_train_for_one_step(exported_model, suite):
    from trl import GRPOConfig, GRPOTrainer

    from propter.integrations.trl import grpo_data, reward

    settings = SINGLE_STEP_SETTINGS | {
        "per_device_train_batch_size": 16,
        "num_generations": 8,
        "max_completion_length": 4,
    }
    trainer = GRPOTrainer(exported_model, reward, GRPOConfig("out", **settings), grpo_data(suite))
    trainer.train()
    step = trainer.state.log_history[0]
    assert 0 < step["reward"] < 1
    assert step["grad_norm"] > 0


def test_certificate_completions_earn_certificate_reward(write):
    from propter.integrations.trl import certificate_reward, grpo_data, reward, sft_data

    rows = [
        ("a promotes b. b inhibits c.", "Can a raise c?", "No"),
        ("a causes b.", "Does a cause b?", "Yes"),
    ]
    options = {"certificates": True, "task": "regulation"}
    prompts = grpo_data(path := write("a.jsonl", rows), **options)
    for proofs in (False, True):
        data = sft_data(path, proofs=proofs, **options)
        assert data[:]["prompt"] == prompts[:]["prompt"]
        assert certificate_reward(data["completion"], **prompts[:]) == [1, 1]
        assert reward(data["completion"], **prompts[:]) == [1, 1]
    assert certificate_reward(["Answer: No", "Answer: Yes"], **prompts[:]) == [0, 0]


def test_grpo_trainer_passes_examples_to_certificate_reward(tiny_llama, suite):
    from trl import GRPOConfig, GRPOTrainer

    from propter.integrations.trl import certificate_reward, grpo_data

    config = GRPOConfig("out", **SINGLE_STEP_SETTINGS, num_generations=2, max_completion_length=4)
    trainer = GRPOTrainer(tiny_llama, certificate_reward, config, grpo_data(suite, certificates=True))
    trainer.train()
    assert trainer.state.log_history[0]["rewards/certificate_reward/mean"] == 0


def test_grpo_stream_follows_difficulty_during_a_run(tiny_llama):
    from trl import GRPOConfig, GRPOTrainer

    from propter.integrations.certificates import deserialize_example
    from propter.integrations.curriculum_stream import CurriculumStream
    from propter.integrations.trl import grpo_stream

    stream, levels = CurriculumStream(difficulty=1, tasks="transitivity", style="formal"), []

    def record_levels(example, **_):
        levels.extend(deserialize_example(text).meta["difficulty"] for text in example)
        stream.difficulty = 3
        return [0.0] * len(example)

    settings = SINGLE_STEP_SETTINGS | {"max_steps": 4, "num_generations": 2, "max_completion_length": 2}
    config = GRPOConfig("out", **settings, shuffle_dataset=False)
    GRPOTrainer(tiny_llama, record_levels, config, grpo_stream(stream, certificates=True)).train()
    assert (levels[0], levels[-1]) == (1, 3)


def test_generated_parquet_loads_in_datasets():
    import datasets

    examples = propter.generate("dseparation", count=50, output="train.parquet")
    rows = datasets.load_dataset("parquet", data_files="train.parquet", cache_dir="cache")["train"]
    assert rows.to_list() == [example.to_row() for example in examples]


def test_integrations_read_free_text(tiny_llama):
    import inspect_ai
    import lm_eval
    from inspect_ai.model import ModelOutput, ModelUsage, get_model
    from lm_eval.tasks import TaskManager

    from propter.integrations.lm_eval import TASK_DIRECTORY
    from propter.integrations.trl import grpo_data, reward, sft_data

    rows = [build_counterbench_row("yes"), build_cladder_row("no"), build_clear_row()]
    write_rows([*rows, build_clear_row(kind="HM")], path := Path("a.jsonl").resolve())
    assert reward(sft_data(path)["completion"], grpo_data(path)["answer"]) == [1, 1, 1]
    with pytest.raises(InputError, match="line 1: no solver reads this question"):
        sft_data(path, proofs=True)

    outputs = [ModelOutput.from_content("mockllm", "Yes") for _ in rows]
    for output in outputs:
        output.usage = ModelUsage()
    model = get_model("mockllm/model", custom_outputs=outputs)
    [log] = inspect_ai.eval("propter/causal", model=model, task_args={"data": str(path)}, display="none")
    assert log.results.scores[0].metrics["accuracy"].value == pytest.approx(2 / 3)

    metadata = {"propter": {"data": str(path)}}
    tasks = TaskManager(include_path=str(TASK_DIRECTORY), include_defaults=False, metadata=metadata)
    options = {"device": "cpu", "apply_chat_template": True, "task_manager": tasks}
    output = lm_eval.simple_evaluate("hf", f"pretrained={tiny_llama}", ["propter_choice"], **options)
    [result] = propter.evaluate(f"hf:{tiny_llama}", path).results
    assert output["results"]["propter_choice"]["acc,none"] == pytest.approx(result.scores.accuracy)
