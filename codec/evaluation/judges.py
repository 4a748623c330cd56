"""Scores that need PyTorch: DISTS, LPIPS and ColorVideoVDP. No model of ours is trained on any of them."""

import functools
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from PIL import Image
from safetensors.torch import load_file
from torch.nn import functional

from isthmus.errors import ModelError

VGG = "timm/vgg16.tv_in1k"
DISPLAY = "standard_fhd"
_CONVOLUTIONS_A_STAGE = 2, 2, 3, 3, 3
_MEAN, _SPREAD = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]

torch.set_num_threads(1)  # each worker process has a core

Pool = Callable[[torch.Tensor], torch.Tensor]


@functools.cache
def _vgg() -> dict[str, torch.Tensor]:
    try:
        weights = load_file(hf_hub_download(VGG, "model.safetensors"))
    except OSError as error:
        raise ModelError(
            f"DISTS and LPIPS need the network {VGG} from Hugging Face, which could not be fetched "
            f"({type(error).__name__}): connect once, or leave them out with --metrics"
        ) from None
    return {name: weight.clone() for name, weight in weights.items() if name.startswith("features.")}


@functools.cache
def _authors_weights(package: str, path: str) -> dict[str, torch.Tensor]:
    """The packages themselves are not imported: they would fetch a second copy of VGG."""
    spec = find_spec(package)
    assert spec and spec.origin
    return torch.load(Path(spec.origin).parent / path, map_location="cpu", weights_only=True)


def _batch(*images: Image.Image) -> torch.Tensor:
    return (
        torch.from_numpy(np.array(images)).permute(0, 3, 1, 2) / 255
    )  # channels stay last in memory, which is quicker


def _stages(pixels: torch.Tensor, pool: Pool) -> Iterator[torch.Tensor]:
    x, index = (pixels - _MEAN) / _SPREAD, 0  # activations and pools are numbered too
    for count in _CONVOLUTIONS_A_STAGE:
        x = pool(x) if index else x
        for _ in range(count):
            kernel, bias = (_vgg()[f"features.{index}.{part}"] for part in ("weight", "bias"))
            x = functional.conv2d(x, kernel, bias, padding=1).relu_()
            index += 2
        yield x
        index += 1


def _root_mean_square_pool(x: torch.Tensor) -> torch.Tensor:
    taps, channels = torch.tensor([0.25, 0.5, 0.25]), x.shape[1]
    window = torch.outer(taps, taps).repeat(channels, 1, 1, 1)
    return functional.conv2d(x.square(), window, stride=2, padding=1, groups=channels).add_(1e-12).sqrt_()


@torch.inference_mode()
def dists(original: Image.Image, decoded: Image.Image) -> float:
    """Ding, Ma, Wang and Simoncelli (2020), with no resizing."""
    pixels, textures, structures = _batch(original, decoded), [], []
    for stage in (pixels, *_stages(pixels, _root_mean_square_pool)):
        variances, means = torch.var_mean(stage, (2, 3), correction=0)
        covariance = (stage - means[..., None, None]).prod(0).mean((1, 2))
        textures.append((2 * means.prod(0) + 1e-6) / (means.square().sum(0) + 1e-6))
        structures.append((2 * covariance + 1e-6) / (variances.sum(0) + 1e-6))
    published = _authors_weights("DISTS_pytorch", "weights.pt")
    weights = torch.cat([published["alpha"].flatten(), published["beta"].flatten()])
    return float(1 - torch.cat(textures + structures) @ weights / weights.sum())


@torch.inference_mode()
def lpips(original: Image.Image, decoded: Image.Image) -> float:
    """Zhang, Isola, Efros, Shechtman and Wang (2018): version 0.1, with VGG."""
    published, total = _authors_weights("lpips", "weights/v0.1/vgg.pth"), 0.0
    pool = functools.partial(functional.max_pool2d, kernel_size=2)
    for number, stage in enumerate(_stages(_batch(original, decoded), pool)):
        ours, theirs = functional.normalize(stage)
        total += float(
            (ours - theirs).square().mean((1, 2)) @ published[f"lin{number}.model.1.weight"].flatten()
        )
    return total


@functools.cache
def _observer() -> Any:
    import pycvvdp

    return pycvvdp.cvvdp(display_name=DISPLAY, device=torch.device("cpu"), quiet=True)


@torch.no_grad()
def cvvdp(original: Image.Image, decoded: Image.Image) -> float:
    """Mantiuk and others (2024), in just-objectionable differences: 10 is no visible change."""
    quality, _ = _observer().predict(np.array(decoded), np.array(original), dim_order="HWC")
    return float(quality)
