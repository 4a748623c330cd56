"""Compress a table of embeddings, with the plain install.

Writes embeddings.packed and its tables, embeddings.safetensors. Reading it back needs both.
"""

import argparse
from pathlib import Path

import numpy as np

import isthmus

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("table", nargs="?", help="a .npy file of shape [rows, dimensions]; default: random rows")
parser.add_argument("--spacing", type=float, default=0.25, help="of the grid, in standard deviations")
arguments = parser.parse_args()

if arguments.table:
    table = np.load(arguments.table)
else:  # As in real embeddings, some dimensions vary far more than others.
    table = np.random.default_rng(0).laplace(0, np.geomspace(1, 0.05, 32), (10_000, 32)).astype(np.float32)

step = arguments.spacing * np.sqrt(table.var(axis=0, dtype=np.float64).mean())
packed, tables = Path("embeddings.packed"), Path("embeddings.safetensors")

coder = isthmus.TensorCoder.fit(table, step=step)
coder.save(tables)
packed.write_bytes(coder.pack(table))

restored = isthmus.TensorCoder.load(tables).unpack(packed.read_bytes())

size = packed.stat().st_size + tables.stat().st_size
print(f"{table.nbytes:,} bytes as {table.dtype}, {size:,} packed: {8 * size / table.size:.2f} bits a value")
print(f"largest error {np.abs(restored.astype(np.float64) - table).max():.4f}, with a step of {step:.4f}")
