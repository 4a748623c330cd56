"""How near TensorCoder.fit comes to the entropy. Prints the table in docs/tensors.md."""

import numpy as np

from isthmus import TensorCoder

random = np.random.default_rng(0)
means, deviations = random.normal(size=64), np.exp(random.normal(0, 0.5, 64))


def embeddings(rows):
    return random.normal(means, deviations, (rows, 64)).astype(np.float32)


def sparse(share):
    return lambda rows: embeddings(rows) * (random.random((rows, 64)) < share)


# Each source, its step, and the numbers of rows to fit.
SOURCES = {
    "Normal, each channel with its own mean and scale": (embeddings, 0.25, (8, 32, 100, 1000)),
    "The same, coarsely": (embeddings, 1, (32, 100)),
    "The same, as float16": (lambda rows: embeddings(rows).astype(np.float16), 0.01, (1000,)),
    "Cauchy": (lambda rows: random.standard_cauchy((rows, 64)) * deviations, 0.25, (1000, 10_000)),
    "99% zeros": (sparse(0.01), 0.25, (1000, 10_000)),
    "99.9% zeros": (sparse(0.001), 0.25, (10_000,)),
    "Poisson integers": (lambda rows: random.poisson(9 * deviations, (rows, 64)), 1, (1000,)),
}

print("| Source | Step | Entropy, bits | Over it, by rows fitted |\n|---|---|---|---|")
for name, (draw, step, sample_sizes) in SOURCES.items():
    values = draw(50_000)
    counts = [np.unique(column, return_counts=True)[1] for column in np.rint(values.T.astype(float) / step)]
    entropy = sum(count @ np.log2(len(values) / count) for count in counts)
    excesses = [
        f"{rows:,}: {8 * len(TensorCoder.fit(draw(rows), step=step).pack(values)) / entropy - 1:.1%}"
        for rows in sample_sizes
    ]
    print(f"| {name} | {step} | {entropy / values.size:.3g} | {'; '.join(excesses)} |")
