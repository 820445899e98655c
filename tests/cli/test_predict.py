import pytest

from poset_sol.tasks import load_model, task
from tests import miniature
from tests.miniature import TERMS, cli, read_scores, write

MADE = miniature.proteins()


@pytest.fixture
def predict(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(task, "_WINDOW_SAMPLES", 16)

    def predict(*options, fasta=run.fasta):
        cli("predict", "--ckpt_path", run.best, "--input", fasta, "--output", "out.tsv", *options)
        return tmp_path / "out.tsv"

    return predict


def test_any_sequences_get_their_own_scores_in_input_order(run, predict, tmp_path):
    made = dict(reversed(MADE.items())) | {"007": ("m", []), "titin": ("UOBZJXACW" * 4000, [])}
    scores = read_scores(
        predict("--min_score=0", fasta=write(tmp_path / "in.gz", miniature.fasta(made)))
    )
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.gz", "out.tsv"]
    assert list(dict.fromkeys(name for name, _ in scores)) == list(made)
    model = load_model(run.best)
    for name, (sequence, _) in made.items():
        written = [scores[name, term] for term in model.schema.poset.elements]
        assert written == pytest.approx(model.predict([sequence])[0].tolist(), abs=1e-4)
    assert all(s <= scores[n, parent] for (n, t), s in scores.items() for parent in TERMS[t][1])


def test_the_input_is_read_a_window_at_a_time(run, monkeypatch):
    monkeypatch.setattr(task, "_WINDOW_SAMPLES", 16)
    records = iter([(str(number), "A") for number in range(100)])
    assert len(next(load_model(run.best).windows(records))) == 16
    assert next(records)[0] == "16"


def test_each_namespace_is_cut_at_its_own_threshold(run, predict):
    cuts = load_model(run.best).thresholds
    assert len(set(cuts.values())) == 2
    expected = {(n, t) for (n, t), s in read_scores(predict()).items() if s >= cuts[TERMS[t][0]]}
    assert set(read_scores(predict("--threshold"))) == expected
    implied = {(name, parent) for name, term in expected for parent in TERMS[term][1]}
    assert set(read_scores(predict("--most_specific"))) == expected - implied


def test_flags_reach_the_writer(run, predict):
    options = ["--format=cafa", "--top_k=2", "--author=007", "--model_number=3"]
    options += ["--keywords", "machine learning, sequence"]
    lines = predict("--config", run.config, *options).read_text().splitlines()
    assert lines[:3] == ["AUTHOR 007", "MODEL 3", "KEYWORDS machine learning, sequence."]
    assert lines[-1] == "END"
    assert len(lines) == 4 + 2 * len(MADE)


def test_a_late_fault_leaves_the_earlier_output(run, predict, tmp_path, refusal):
    before = predict().read_bytes()
    broken = write(tmp_path / "in.fasta", miniature.fasta(MADE) + ">bad\nAC1\n")
    given = ["predict", "--ckpt_path", run.best, "--input", broken, "--output"]
    assert "in.fasta, line 182" in refusal(*given, "out.tsv")
    assert "would overwrite the input" in refusal(*given, "in.fasta")
    assert (tmp_path / "out.tsv").read_bytes() == before
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.fasta", "out.tsv"]
