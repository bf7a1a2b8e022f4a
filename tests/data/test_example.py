import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_training_example_learns():
    output = subprocess.run(
        [sys.executable, ROOT / "examples" / "train.py"],
        env=os.environ | {"PYTHONPATH": str(ROOT)},
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    ).stdout
    losses = [float(loss) for loss in re.findall(r"loss (\S+)", output)]
    assert losses[-1] < losses[0] / 3
    # A guess is right a quarter of the time.
    assert float(re.search(r"accuracy on new videos: (\S+)", output)[1]) > 0.75
