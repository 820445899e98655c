import json
import re

import pytest

from benchmarks import configs, convolution, report
from benchmarks.convolution import Case

OPERATORS = ["spectral", "lattice", "2 hops", "zeta", "moebius"]


@pytest.mark.skipif("sys.platform != 'linux'", reason="reads peak memory from /proc")
def test_every_peer_computes_what_we_do_and_is_reported(tmp_path, monkeypatch):
    orders = ["powerset 3", "chain 5", "DAG 30"]
    cases = [Case(order, 2, 3, 3, operator) for order in orders for operator in OPERATORS]
    cases += [Case("DAG 30", 2, 1, 1, operator) for operator in ("spectral", "max", "conditional")]
    monkeypatch.setitem(convolution.SUITES, "orders", cases)
    # This raises if a peer's result differs from ours.
    convolution.main(["--suites", "orders", "--seconds", "1e-6", "--output", str(tmp_path)])
    results = json.loads((tmp_path / "orders.json").read_text())
    peers = {name for result in results for name in result["both"]}
    assert peers == {"ours", "CSR", "butterfly", "cumsum", "dense", "scatter", "floor"}
    report.main([str(tmp_path)])
    assert (tmp_path / "tables.md").read_text("utf-8").count("| DAG 30 |") == 8


def test_the_throughput_of_a_config_is_measured(tmp_path, capsys):
    flags = ["--only=demo", "--precisions=32-true", "--accelerator=cpu", "--steps=5"]
    configs.main([*flags, f"--data={tmp_path}", f"--output={tmp_path}"])
    assert re.search(r"\| demo.yaml \| 32-true \| [\d,]+ \| 0\.\d+ \|", capsys.readouterr().out)
