import json

import pytest

from experiments import voc
from tests.pictures import TINY, write_voc


def test_the_protocol_runs_resumes_and_reports(tmp_path, monkeypatch):
    write_voc(tmp_path)
    flags = [f"--root={tmp_path}", f"--output={tmp_path}", "--rows", "flat", "label_set"]
    flags += ["--subsets=1", "--classes=3", "--seeds=0"]
    flags += [f"--data={{backbone: {TINY}, weights: random, size: 32}}"]
    voc.main([*flags, "--epochs=2"])
    flat = json.loads((tmp_path / "3-classes/flat-0/test.json").read_text())
    assert f"| Flat | {100 * flat['map']:.1f} |" in (tmp_path / "test.md").read_text()
    assert 0 <= flat["never_empty"] <= 1
    monkeypatch.setattr(voc, "fit_and_score", lambda *_: pytest.fail("it ran again"))
    voc.main([*flags, "--epochs=2"])
    with pytest.raises(SystemExit, match="other settings"):
        voc.main([*flags, "--epochs=3"])


def test_differences_are_paired():
    def scores(value):
        return {"map": value, "map_11point": value, "subset_accuracy": value}

    runs = [{"flat": scores(a), "label_set": scores(b)} for a, b in [(0.2, 0.3), (0.6, 0.9)]]
    flat, _, difference = voc.lines(runs)
    assert (flat[1], difference[1]) == ("40.0 ± 28.3", "+20.0 ± 10.0")
