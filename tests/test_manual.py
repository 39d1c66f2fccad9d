"""Runs the code blocks of the README and the manual, and checks their options and links."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from tiny_models import save_tiny_model

import propter

ROOT = Path(__file__).parents[1]
PAGES = {
    path.name: path.read_text() for path in [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
}
EXEMPT_COMMANDS = {
    "OPENAI_BASE_URL=": "needs a server",
    "inspect eval": "needs a hosted service",
    "accelerate launch": "needs GPUs",
    "torchrun": "needs GPUs",
    "make test": "runs these tests",
    "source .venv": "runs these tests",
}
CODE_BLOCK = re.compile(r"(?ms)^```(\w+)\n(.*?)^```")


def shrink_commands(code, models):
    """Rewrite the slow commands in `code` to use tiny models and a few steps."""
    substitutions = {
        r"^make run": "propter train transformer",
        r"(propter train language)": rf"\1 --set pretrained={models['causal']} --set count=40",
        r"(propter train \$recipe)": r"\1 --set max_steps=2",
        r"(propter train (?!\$)[^#\n]*)": r"\1 --set max_steps=2 --set attempts=1 --no-eval ",
        r"(propter train (?:decoder-small(?! --data ts2)|regulation))": r"\1 --set count=200",
        r"(propter train transformer(?! --data))": r"\1 --set count=200",
        r"(propter train ancestry.toml)": r"\1 -o runs/ancestry",
        r"(propter reproduce (?:axioms|transfer).*)": r"\1 --scale smoke --estimate",
        r"(reproduce transfer)": rf"\1 --set pretrained={models['t5']}",
        r"chain-100 chain-1000": "chain-4",  # an untrained transformer is dense, and never converges
        r"ancestry.toml-100|chain-1000": lambda match: match[0][:-1],
        r"HuggingFaceTB/SmolLM2-135M-Instruct": models["causal"],
        r"sentence-transformers/all-MiniLM-L6-v2": models["bert"],
        r"SFTTrainer\(model,": "SFTTrainer(model, __import__('trl').SFTConfig("
        "max_steps=1, use_cpu=True, bf16=False),",
        r"GRPOTrainer\(model, reward,": "GRPOTrainer(model, reward, __import__('trl').GRPOConfig("
        "max_steps=1, max_completion_length=4, use_cpu=True, bf16=False),",
        r"--seed N -o RUN|\bRUN\b": lambda match: match[0].replace(" N ", " 1 "),
        r"(benchmarks/speed.py).*": rf"{ROOT}/\1 separating",
    }
    for pattern, replacement in substitutions.items():
        code = re.sub(pattern, replacement, code, flags=re.MULTILINE)
    return code


@pytest.fixture(scope="module")
def models(tmp_path_factory, tiny_llama):
    return {"causal": tiny_llama} | {
        kind: save_tiny_model(kind, tmp_path_factory.mktemp(kind)) for kind in ("t5", "bert")
    }


@pytest.fixture
def run_script(tmp_path, write):
    """Return a function that runs bash. The cache has small synthetic stand-ins for the published sets."""
    data = tmp_path / "cache/propter/data"
    for split in ("train", "validation", "test"):
        propter.generate("procedures", count=100, split=split, output=data / f"catbench/{split}.jsonl")
        news = [
            {"sent": f"{split} {day} rain rose", "source": [2, 3], "target": [3, 4], "label": day % 2}
            for day in range(12)
        ]
        write(data / f"eventstoryline/{split}.json", json.dumps(news))
    propter.generate("flipped-7", count=20, output=data / "causal-axioms/transitivity/flipped-07.jsonl")
    propter.generate("corr2cause-4", count=20, output=data / "corr2cause/test.jsonl")
    write("recipe.md", "1. Boil the pasta.\n2. Drain it.")
    hf_home = os.environ.get(
        "HF_HOME", Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "huggingface")
    )
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"XDG_CACHE_HOME": str(data.parents[1]), "HF_HOME": str(hf_home), "PATH": path}

    def run(script):
        process = subprocess.run(["bash", "-ec", script], env=environment, capture_output=True, text=True)
        assert process.returncode == 0, f"{script}\n{process.stderr}"
        return process.stdout

    return run


def remove_exempt_commands(script):
    lines = script.splitlines()
    return "\n".join(line for line in lines if not line.startswith(tuple(EXEMPT_COMMANDS)))


def mask_decimals(output):
    return re.sub(r"\d\.\d+", "P", output)


@pytest.mark.integration
@pytest.mark.parametrize("page", [name for name, text in PAGES.items() if CODE_BLOCK.search(text)])
def test_code_blocks_run_and_print_documented_output(page, run_script, models):
    for block in CODE_BLOCK.finditer(PAGES[page]):
        language, code = block[1], shrink_commands(block[2].replace("\\\n", ""), models)
        if language in ("toml", "json"):  # saved under the last file name that the page mentions
            file_names = re.findall(r"`([\w-]+\.(?:toml|jsonl))`", PAGES[page][: block.start()])
            Path(file_names[-1]).write_text(code)
        elif language == "python":
            run_script(f"python -c {shlex.quote(code)}")
        elif language == "sh":
            run_script(remove_exempt_commands(code))
        else:
            for command, expected in re.findall(r"(?ms)^\$ (.*?)\n(.*?)(?=^\$ |\Z)", code):
                if command.startswith("cat "):
                    Path(command[4:]).write_text(expected)
                output = run_script(remove_exempt_commands(command))
                assert mask_decimals(output).startswith(mask_decimals(expected))


@pytest.mark.parametrize("page", PAGES)
def test_documented_options_and_link_targets_exist(page, cli):
    for command, arguments in re.findall(r"(?m)^    propter (\w+) (.*)", PAGES[page]):
        assert set(re.findall(r"--[\w-]+", arguments)) <= set(
            re.findall(r"--[\w-]+", cli(command, "--help").out)
        )
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page]):
        assert ((ROOT if (ROOT / page).exists() else ROOT / "docs") / target).exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", PAGES[Path(target or page).name])
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]
