from benchmarks import pooling
from poset_sol.pooling import Clusters


def test_every_peer_computes_what_we_do(monkeypatch, capsys):
    overlapping = Clusters([[0, 1, 1, 2], [0, 0, 1, 1]])
    cases = [("plain", lambda: Clusters([0, 1, 0]), 2, 3), ("shared", lambda: overlapping, 2, 3)]
    monkeypatch.setattr(pooling, "cases", lambda _: cases)
    pooling.main(["--seconds", "1e-6"])  # This raises if a peer's result differs from ours.
    assert capsys.readouterr().out.count("x |\n") == 8
