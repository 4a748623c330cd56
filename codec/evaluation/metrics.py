"""Quality metrics, each scoring a decoded RGB picture against its original."""

import importlib
import io
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

from isthmus.errors import IsthmusError
from isthmus.format import score

BUTTERAUGLI_PROGRAM = "butteraugli_main"
# Wang, Simoncelli and Bovik (2003), finest scale first.
MS_SSIM_WEIGHTS = (0.0448, 0.2856, 0.3001, 0.2363, 0.1333)


@dataclass(frozen=True)
class Metric:
    name: str
    label: str
    score: Callable[[Image.Image, Image.Image], float]
    span: tuple[float, float]  # the scores at which photographs are commonly used
    min_side: int
    lower_is_better: bool = False
    lacks: Callable[[], str] = str  # what it needs that is not installed, if anything


def psnr(original: Image.Image, decoded: Image.Image) -> float:
    """Over all RGB samples. The floor on the error keeps an exact copy finite, at 88 dB."""
    error = np.asarray(original, np.float64) - np.asarray(decoded, np.float64)
    return float(10 * np.log10(255**2 / max(float(np.mean(error**2)), 1e-4)))


def ms_ssim(original: Image.Image, decoded: Image.Image) -> float:
    """The mean over R, G and B, as papers on learned codecs give it, in decibels: -10 log10(1 - MS-SSIM)."""
    planes = zip(original.split(), decoded.split(), strict=True)
    similarity = np.mean([_ms_ssim_plane(np.asarray(a) / 255, np.asarray(b) / 255) for a, b in planes])
    return float(-10 * np.log10(max(1 - similarity, 1e-6)))


def _ms_ssim_plane(a: np.ndarray, b: np.ndarray) -> float:
    product = 1.0
    for scale, weight in enumerate(MS_SSIM_WEIGHTS, 1):
        mean_a, mean_b = _window_mean(a), _window_mean(b)
        cross, squares = 2 * mean_a * mean_b, mean_a**2 + mean_b**2
        term = (2 * _window_mean(a * b) - cross + 0.03**2) / (_window_mean(a * a + b * b) - squares + 0.03**2)
        if scale == len(MS_SSIM_WEIGHTS):
            term *= (cross + 0.01**2) / (squares + 0.01**2)
        product *= max(term.mean(), 0) ** weight
        a, b = _halve(a), _halve(b)
    return product


def _window_mean(plane: np.ndarray) -> np.ndarray:
    """Under an 11x11 Gaussian window, wherever all of it lies inside the plane."""
    return ndimage.gaussian_filter(plane, sigma=1.5, radius=5)[5:-5, 5:-5]


def _halve(plane: np.ndarray) -> np.ndarray:
    even = np.pad(plane, [(0, side % 2) for side in plane.shape], mode="edge")
    return (even[::2, ::2] + even[::2, 1::2] + even[1::2, ::2] + even[1::2, 1::2]) / 4


def _png(image: Image.Image) -> bytes:
    file = io.BytesIO()
    image.save(file, "PNG", compress_level=0, icc_profile=None)
    return file.getvalue()


def ssimulacra2(original: Image.Image, decoded: Image.Image) -> float:
    return score.ssimulacra2(np.asarray(original), np.asarray(decoded))


def _lacks_butteraugli() -> str:
    is_there = shutil.which(BUTTERAUGLI_PROGRAM)
    return "" if is_there else f"{BUTTERAUGLI_PROGRAM} on PATH (Debian and Ubuntu: libjxl-devtools)"


def butteraugli(original: Image.Image, decoded: Image.Image) -> float:
    """The 3-norm of libjxl's Butteraugli distance map."""
    with tempfile.TemporaryDirectory() as folder:
        paths = Path(folder, "original.png"), Path(folder, "decoded.png")
        paths[0].write_bytes(_png(original))
        paths[1].write_bytes(_png(decoded))
        run = subprocess.run([BUTTERAUGLI_PROGRAM, *paths], capture_output=True, text=True, errors="replace")
    found = re.search(r"3-norm: (\d+\.?\d*)\s", run.stdout)
    if run.returncode or not found:
        raise IsthmusError(
            f"{BUTTERAUGLI_PROGRAM} gave no score (exit code {run.returncode}): leave it out with --metrics"
        )
    return float(found[1])


def _judge(
    name: str, label: str, span: tuple[float, float], package: str, *, lower_is_better: bool
) -> Metric:
    """One of judges.py's. PyTorch takes seconds to import, so that waits until a score is asked for."""

    def score(original: Image.Image, decoded: Image.Image) -> float:
        return getattr(importlib.import_module("isthmus.evaluation.judges"), name)(original, decoded)

    def lacks() -> str:
        is_there = all(map(find_spec, (package, "torch", "huggingface_hub")))
        return "" if is_there else 'the judges extra (pip install ".[judges]")'

    return Metric(name, label, score, span, 32, lower_is_better, lacks)


METRICS = {
    metric.name: metric
    for metric in (
        Metric("psnr", "PSNR (dB)", psnr, (29, 40), min_side=1),
        # The window has to fit after four halvings.
        Metric("ms-ssim", "MS-SSIM (dB)", ms_ssim, (12, 22), min_side=161),
        Metric("ssimulacra2", "SSIMULACRA 2", ssimulacra2, (45, 85), min_side=8),
        Metric(
            "butteraugli",
            "Butteraugli 3-norm",
            butteraugli,
            (0.7, 2),
            min_side=8,
            lower_is_better=True,
            lacks=_lacks_butteraugli,
        ),
        _judge("dists", "DISTS", (0.05, 0.2), "DISTS_pytorch", lower_is_better=True),
        _judge("lpips", "LPIPS (VGG)", (0.08, 0.3), "lpips", lower_is_better=True),
        _judge("cvvdp", "ColorVideoVDP (JOD)", (9, 9.8), "pycvvdp", lower_is_better=False),
    )
}
