"""Writes a volume to Zarr with Isthmus, a chunk to a task, and computes on it."""

import dask.array as da
import zarr

z, y, x = da.indices((8, 256, 256), chunks=(1, 256, 256))
volume = (1000 * da.sin((x + 9 * z) / 40) * da.cos(y / 30)).astype("int16")

stored = zarr.create_array(
    "volume.zarr",
    shape=volume.shape,
    dtype=volume.dtype,
    chunks=volume.chunksize,
    serializer={"name": "isthmus"},
    compressors=None,
    overwrite=True,
)
volume.store(stored, lock=False)  # No two tasks write the same chunk.

brightest = da.from_zarr("volume.zarr").max(axis=0)
assert (brightest == volume.max(axis=0)).all().compute()
print(f"{stored.nbytes:,} bytes are stored in {stored.nbytes_stored():,}")
