"""Where target_score lands, in how many tries, and how its metric compares with libjxl's program.

Usage: python tests/benchmarks/target_scores.py FOLDER. The comparison needs `ssimulacra2` on PATH.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
from PIL import Image

import isthmus
from isthmus.format import score

TARGETS = 40, 60, 75, 90

excesses, tries, differences = [], [], []
with tempfile.TemporaryDirectory() as folder:
    for index, path in enumerate(sorted(Path(sys.argv[1]).glob("*.png"))):
        original = np.asarray(Image.open(path).convert("RGB"))
        for target in TARGETS[index % 2 :: 2]:
            with mock.patch.object(score, "ssimulacra2", wraps=score.ssimulacra2) as counted:
                decoded = isthmus.decompress_array(isthmus.compress(original, target_score=target))
            reached = score.ssimulacra2(original, decoded)
            excesses.append(reached - target)
            tries.append(counted.call_count)
            if shutil.which("ssimulacra2"):
                for name, pixels in ("a", original), ("b", decoded):
                    Image.fromarray(pixels).save(f"{folder}/{name}.png", compress_level=0)
                said = subprocess.check_output(["ssimulacra2", f"{folder}/a.png", f"{folder}/b.png"])
                differences.append(abs(reached - float(said)))
print(f"{len(tries)} files: {min(excesses):.2f} to {max(excesses):.2f} above the target")
print(f"{np.mean(tries):.2f} tries on average, and {max(tries)} at most")
if differences:
    print(f"from libjxl's score: {np.mean(differences):.3f} on average, and {max(differences):.3f} at most")
