"""What a store costs beside its files: `python tests/benchmarks/store_overhead.py [FILES]`.

It gives the lists' size and the manifest's memory for each file, and the time to list a mounted store as a
multiple of listing the folder itself. The last needs the mount extra.
"""

import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

from isthmus.archive.store import CHECKSUMS, MANIFEST, Store

ISTHMUS = [sys.executable, "-m", "isthmus"]


def seconds_to_list(folder):
    started = time.perf_counter()
    subprocess.run(["ls", "-lR", folder], stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - started


def main(count, work):
    album, store, view = work / "album", work / "store", work / "view"
    for index in range(count):
        path = album / f"2024/{index // 500:02}/IMG_{index:05}.MOV"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(str(index))
    subprocess.run([*ISTHMUS, "archive", album, "-o", store, "--quiet"], check=True)
    lists = sum((store / name).stat().st_size for name in (MANIFEST, CHECKSUMS))
    print(f"the lists take {lists / count:.0f} bytes for each copied file")

    tracemalloc.start()
    Store(store)
    print(f"the manifest takes {tracemalloc.get_traced_memory()[1] / count:.0f} bytes of memory for each")
    tracemalloc.stop()

    with subprocess.Popen([*ISTHMUS, "mount", store, view]) as mount:
        try:
            while not os.path.ismount(view):
                if mount.poll() is not None:
                    return
                time.sleep(0.1)
            mounted, plain = seconds_to_list(view), seconds_to_list(album)
            print(
                f"listing {count:,} mounted files takes {mounted:.2f} s, {mounted / plain:.0f}x the folder's"
            )
        finally:
            mount.terminate()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(int(sys.argv[1]) if len(sys.argv) > 1 else 10_000, Path(folder))
