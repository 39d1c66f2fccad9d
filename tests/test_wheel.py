import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PROGRAM = """
import propter

assert "/installed/" in propter.__file__
assert propter.ask("Does a cause c?", premise="a causes b. b causes c.").p_yes > 0.9
assert propter.ask("Does a lead to c?", premise="a leads to b. c stems from b.").predicted
assert propter.plan(text="1. Boil the pasta.\\n2. Drain the pasta.").edges
assert propter.train("transitivity", settings={"count": 100, "suites": "flipped-7"}).evaluation
assert propter.generate("curriculum", count=30)
assert propter.fetch("workflows").is_dir()
assert "axioms" in propter.list()["studies"]
"""


@pytest.mark.integration
def test_wheel_includes_weights_recipes_type_marker_and_license():
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "--no-deps", "--target=installed", ROOT], check=True
    )
    subprocess.run([sys.executable, "-c", PROGRAM], env=os.environ | {"PYTHONPATH": "installed"}, check=True)
    assert Path("installed/propter/py.typed").exists()
    assert list(Path("installed").glob("propter-*/licenses/LICENSE"))
