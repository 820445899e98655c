"""Turn a folder of benchmark results into Markdown tables and a plot, in that folder.

python -m benchmarks.report runs/benchmarks
"""

import argparse
import json
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from benchmarks.convolution import SUITES, best_peer

Results = list[dict[str, Any]]


def table(rows: list[dict[str, str]]) -> str:
    columns = list(dict.fromkeys(column for row in rows for column in row))
    lines = [columns, ["---"] * len(columns), *([row.get(c, "") for c in columns] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:#.2g}" if value < 10 else f"{value:.1f}"


def speedup(times: dict[str, float]) -> str:
    return f"{times[best_peer(times)] / times['ours']:.1f}x"


def every_contender(results: Results) -> str:
    """Forward, forward and backward, and peak memory, with a column for each order."""
    rows = []
    for name in dict.fromkeys(name for result in results for name in result["both"]):
        cells = {
            result["order"]: " / ".join(
                number(result[key][name])
                for key in ("forward", "both", "megabytes")
                if name in result[key]
            )
            for result in results
        }
        rows.append({"": name, **cells})
    rows.append({"": "best peer ÷ ours"} | {r["order"]: speedup(r["both"]) for r in results})
    floors = {r["order"]: f"{r['both']['ours'] / r['both']['floor']:.1f}x" for r in results}
    return table([*rows, {"": "ours ÷ floor", **floors}])


def against_the_best(results: Results) -> str:
    rows = []
    for result in results:
        both, peer = result["both"], best_peer(result["both"])
        row = {
            "Order": result["order"],
            "Elements": f"{result['size']:,}",
            "Operator": result["operator"],
            "Batch, channels": "{batch}, {inputs} → {outputs}".format(**result),
            "Ours, ms": number(both["ours"]),
            "Best peer, ms": f"{number(both[peer])} ({peer})",
            "Floor, ms": number(both["floor"]) if "floor" in both else "",
            "Speed-up": speedup(both),
            "Forward only": speedup(result["forward"]),
            "MB, ours / peer": " / ".join(f"{result['megabytes'][n]:,.0f}" for n in ("ours", peer)),
        }
        rows.append(row)
    constant = {key for key in rows[0] if len(rows) > 1 and len({row[key] for row in rows}) == 1}
    return table([{key: row[key] for key in row if key not in constant} for row in rows])


def scale(results: Results) -> str:
    seconds = {"build": "Build, s", "compile": "Compile, s", "train": "Layer and step, s"}
    rows = [
        {
            "Order": result["order"],
            "Elements": f"{result['size']:,}",
            "Steps": f"{result['steps']:,}",
            "Runs in": result["type"],
            **{title: f"{result[key]:.2f}" for key, title in seconds.items()},
            "Peak GiB": f"{result['gibibytes']:.1f}",
        }
        for result in results
    ]
    return table(rows)


def plot(results: Results, path: Path) -> None:
    figure = Figure(figsize=(10, 2.8), layout="constrained")
    panels = figure.subplots(1, len(results), sharex=True, squeeze=False)[0]
    for axes, result in zip(panels, results, strict=True):
        names = sorted(result["both"], key=result["both"].get, reverse=True)
        times = [result["both"][name] for name in names]
        colours = [{"ours": "#c0392b", "floor": "#d9d9d9"}.get(name, "#7f8fa6") for name in names]
        axes.bar_label(axes.barh(names, times, color=colours), list(map(number, times)), padding=3)
        axes.set(xscale="log", title=result["order"])
        axes.spines[["top", "right"]].set_visible(False)
        axes.margins(x=0.2)
    figure.supxlabel("Forward and backward in ms: batch 32, 16 → 16 channels", fontsize="medium")
    figure.savefig(path, dpi=110)


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder, sections = parser.parse_args(argv).folder, []
    for name in [*(suite + heap for suite in SUITES for heap in ("", "-kept-heap")), "scale"]:
        path = folder / f"{name}.json"
        if not path.exists() or not (results := json.loads(path.read_text())):
            continue
        render = {"headline": every_contender, "scale": scale}.get(name, against_the_best)
        sections.append(f"## {name}\n\n{render(results)}\n")
        if name == "headline":
            plot(results, folder / "headline.png")
    (folder / "tables.md").write_text("\n".join(sections), encoding="utf-8")
    print("\n".join(sections))


if __name__ == "__main__":
    main()
