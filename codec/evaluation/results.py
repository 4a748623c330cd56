"""From single measurements to curves and BD-rates: the contents of results.json."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from statistics import fmean
from typing import Any

from isthmus.evaluation.bd_rate import Curve, bd_rate
from isthmus.evaluation.measure import Measurements
from isthmus.evaluation.metrics import METRICS
from isthmus.evaluation.peers import PEERS, Codec
from isthmus.evaluation.pictures import Picture

Results = dict[str, Any]


def summarize(
    pictures: Sequence[Picture],
    codecs: Sequence[Codec],
    metrics: Sequence[str],
    measurements: Measurements,
    published: Mapping[str, Curve],
) -> Results:
    results: Results = {
        "metrics": list(metrics),
        "pictures": [{"name": p.name, "width": p.width, "height": p.height} for p in pictures],
        "codecs": {codec.name: _codec_summary(codec, pictures, metrics, measurements) for codec in codecs},
        "published": {f"{name} (published)": points for name, points in published.items()},
    }
    models = [codec.name for codec in codecs if codec.name not in PEERS]
    peers = [codec.name for codec in codecs if codec.name in PEERS]
    results["bd_rates"] = {
        model: {
            anchor: _bd_rates(results, model, anchor)
            for anchor in (*models[:index], *peers, *results["published"])
        }
        for index, model in enumerate(models)
    }
    return results


def curve_of(results: Results, name: str, metric: str) -> Curve:
    return [(point["bpp"], point[metric]) for point in results["codecs"][name]["curve"]]


def _bd_rates(results: Results, model: str, anchor: str) -> dict[str, Any]:
    if anchor in results["published"]:
        anchors = {"psnr": results["published"][anchor]}
    else:
        anchors = {metric: curve_of(results, anchor, metric) for metric in results["metrics"]}
    rates = {
        name: bd_rate(curve_of(results, model, name), theirs, METRICS[name])
        for name, theirs in anchors.items()
    }
    return {name: asdict(rate) if rate else None for name, rate in rates.items()}


def _codec_summary(
    codec: Codec, pictures: Sequence[Picture], metrics: Sequence[str], measurements: Measurements
) -> dict[str, Any]:
    megapixels = sum(picture.width * picture.height for picture in pictures) / 1e6
    curve = []
    for setting in codec.settings:
        row = [measurements.by_trial[codec.name, setting, picture.name] for picture in pictures]
        files = [
            {
                "bytes": m.size,
                "bpp": 8 * m.size / (p.width * p.height),
                **{name: m.scores[name] for name in metrics},
            }
            for p, m in zip(pictures, row, strict=True)
        ]
        curve.append(
            {
                "setting": setting,
                **{name: fmean(file[name] for file in files) for name in ("bpp", *metrics)},
                "encode_ms_per_megapixel": 1e3 * sum(m.encode_seconds for m in row) / megapixels,
                "decode_ms_per_megapixel": 1e3 * sum(m.decode_seconds for m in row) / megapixels,
                "pictures": files,
            }
        )
    return {
        "description": codec.describe(),
        "timed_earlier": codec.name in measurements.timed_earlier,
        "curve": curve,
    }
