import numpy as np
import pytest
from PIL import Image

from isthmus.models import synthetic


@pytest.mark.parametrize("kind", synthetic.KINDS)
def test_a_seed_and_an_index_name_one_picture(kind):
    pictures = [synthetic.generate(kind, seed, index, 97) for seed, index in ((1, 0), (1, 0), (1, 1), (2, 0))]
    assert {(picture.mode, picture.size) for picture in pictures} == {("RGB", (97, 97))}
    assert pictures[0] == pictures[1]
    assert len({picture.tobytes() for picture in pictures}) == 3


def test_text_is_drawn_without_system_fonts(monkeypatch):
    monkeypatch.setattr(synthetic.canvas, "FONTS", dict.fromkeys(synthetic.canvas.FONTS, ("no-such-font",)))
    assert 0.01 < np.mean(np.asarray(synthetic.generate("page", 0, size=128)) < 128) < 0.4


def test_the_command_takes_the_kinds_in_turn(tmp_path):
    synthetic.main([str(tmp_path / "new"), *"--count 3 --seed 7 --size 64 --kind scan --kind stress".split()])  # noqa: SIM905
    names = sorted(path.name for path in (tmp_path / "new").iterdir())
    assert names == ["scan-7-000.png", "scan-7-002.png", "stress-7-001.png"]
    with Image.open(tmp_path / "new" / names[1]) as written:
        assert written.tobytes() == synthetic.generate("scan", 7, 2, 64).tobytes()


def test_a_size_out_of_range_is_refused(tmp_path, capsys):
    with pytest.raises(SystemExit):
        synthetic.main([str(tmp_path / "new"), "--size", "8"])
    assert "--size from 64" in capsys.readouterr().err
    assert not (tmp_path / "new").exists()
