import re
import subprocess
import sys


def test_demo_scores_both_models_on_both_data_sets():
    command = [sys.executable, "-X", "utf8", "-m", "zaptree", "demo"]
    output = subprocess.run(command, capture_output=True, encoding="utf8", check=True).stdout
    ours, theirs = (
        [float(error) for error in re.findall(rf"{name} forest\W+([\d.]+)", output) if "." in error]
        for name in ("zaptree hurdle", "scikit-learn")
    )
    assert len(ours) == len(theirs) == 2
    assert all(a < 1.03 * b for a, b in zip(ours, theirs, strict=True))
