import ast
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples" / "train.py"


def test_the_manuals_recipe_is_the_example():
    recipe = re.search(r"```python\n(.*?)```", (ROOT / "docs/training.md").read_text(), re.DOTALL)[
        1
    ]
    parts = [ast.get_source_segment(recipe, node) for node in ast.parse(recipe).body]
    assert any(part.startswith("def run(") for part in parts)
    assert [part for part in parts if f"\n{part}\n" not in EXAMPLE.read_text()] == []


def test_the_training_example_learns():
    pytest.importorskip("torchdata")
    output = subprocess.run(
        [sys.executable, EXAMPLE],
        env=os.environ | {"PYTHONPATH": str(ROOT)},
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    ).stdout
    losses = [float(loss) for loss in re.findall(r"loss (\S+)", output)]
    assert losses[-1] < losses[0] / 3
    # A guess is right a quarter of the time.
    assert float(re.search(r"accuracy on new videos: (\S+)", output)[1]) > 0.75
