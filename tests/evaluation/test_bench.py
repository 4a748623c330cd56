import json

from isthmus import cli


def test_bench_reports_every_codec_and_stage(tmp_path, capfd, make_picture, monkeypatch):
    monkeypatch.setattr("isthmus.evaluation.bench.unwind_on_sigterm", lambda: None)
    make_picture().save(tmp_path / "a.png")
    command = ["bench", str(tmp_path), "--large", "0", "--repeats", "1"]
    assert cli.run([*command, "--json"]) == 0
    results = json.loads(capfd.readouterr().out)
    assert list(results["codecs"])[1:] == ["avif", "avif-speed9", "jxl", "webp"]
    assert all(stages["conv"] > 0 for stages in results["stages"].values())
    monkeypatch.setattr("isthmus.evaluation.timing._SMALL_MEGAPIXELS", 0.01)
    assert cli.run([*command, "--large", "0.02"]) == 0
    said = capfd.readouterr().out
    assert "GMAC/s" in said and "bytes a pixel" in said and "cold start" in said
