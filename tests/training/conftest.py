import os
import subprocess
import sys

import pytest
from PIL import Image


@pytest.fixture(scope="session")
def folder(tmp_path_factory, sample_photo):
    """Four usable pictures, one undersized and one that is no picture."""
    folder = tmp_path_factory.mktemp("pictures")
    for index in range(4):
        Image.fromarray(sample_photo[40 * index :, 80 * index :][:96, :128]).save(folder / f"{index}.png")
    Image.fromarray(sample_photo[:20]).save(folder / "strip.png")
    (folder / "notes.txt").write_text("not a picture")
    return folder


@pytest.fixture
def start_training(folder):
    """Starts `isthmus train` on small crops. Whatever is left running is killed."""
    started = []

    def start(*arguments, **environment):
        command = [
            sys.executable,
            "-m",
            "isthmus",
            "train",
            folder,
            "--crop",
            "64",
            "--threads",
            "1",
            *arguments,
        ]
        environment = os.environ | {"TF_CPP_MIN_LOG_LEVEL": "2"} | environment
        started.append(
            subprocess.Popen(list(map(str, command)), stderr=subprocess.PIPE, text=True, env=environment)
        )
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()
        process.stderr.close()
