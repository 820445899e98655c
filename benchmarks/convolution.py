"""Time our layers, transforms and consistency rules against plain torch.

python -m benchmarks.convolution --ontology go.obo [--device cuda] [--suites headline orders]
"""

import argparse
import json
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

import poset_sol as ps
from benchmarks import peers, timing
from benchmarks.orders import order
from poset_sol.heads.consistency import consistency_rule
from poset_sol.nn import MeetConv


class Case(NamedTuple):
    order: str
    batch: int = 32
    inputs: int = 16
    outputs: int = 16
    operator: str = "spectral"


HEADLINE = ["GO MF", "rankings 7", "powerset 12"]
OTHERS = ["GO BP", "GO CC", "GO BP 4000", "GO MF 1459", "GO MF 92", "powerset 4", "powerset 8"]
OTHERS += ["powerset 15", "powerset 20 4", "rankings 5", "tree 20000", "chain 4099", "DAG 5003"]
SHAPES = [(1, 1, 1), (1, 16, 16), (1, 64, 64), (7, 3, 5), (32, 1, 1), (32, 4, 4), (33, 9, 17)]
SHAPES += [(32, 64, 64), (256, 1, 1), (256, 16, 16)]
SUITES = {
    "headline": [Case(name) for name in HEADLINE],
    "orders": [Case(name) for name in OTHERS],
    "shapes": [Case(name, *shape) for name in HEADLINE for shape in SHAPES],
    "filters": [Case(name, operator=kind) for name in HEADLINE for kind in ("lattice", "2 hops")],
    "transforms": [
        Case(name, 32, channels, channels, kind)
        for name in HEADLINE
        for kind, channels in [("zeta", 1), ("zeta", 16), ("moebius", 16)]
    ],
    "rules": [
        Case(name, 32, 1, 1, kind)
        for name in ("GO MF 1459", "GO BP 4000", "GO BP")
        for kind in ("max", "conditional")
    ],
}
REFERENCES = ("floor", "GCNConv")
Contenders = dict[str, Callable[[Tensor], Tensor]]


def peer_transforms(case: Case, poset: ps.Poset, device: str, every: bool) -> dict[str, Any]:
    found = {"CSR": peers.csr(poset, device)}
    if case.order.startswith("powerset") and len(case.order.split()) == 2:
        found["butterfly"] = peers.butterfly(compiled=False)
        if every:
            found["compiled butterfly"] = peers.butterfly(compiled=True)
    if case.order.startswith("chain"):
        found["cumsum"] = peers.cumulative()
    return found


def convolutions(case: Case, poset: ps.Poset, args: argparse.Namespace, every: bool) -> Contenders:
    options = {"lattice": {"domain": "lattice"}, "2 hops": {"hops": 2}}.get(case.operator, {})
    ours = MeetConv(poset, case.inputs, case.outputs, backend=args.backend, **options)
    for name, parameter in ours.to(args.device).named_parameters():
        nn.init.normal_(parameter, std=0 if name == "base" else 1)  # The peers have no base.
    transforms = peer_transforms(case, poset, args.device, every)
    found = {name: peers.StagedConv(each, ours) for name, each in transforms.items()}
    if case.operator == "spectral" and len(poset) <= (12_000 if every else 2_000):
        found["dense"] = peers.DenseConv(ours)
    return {"ours": ours, **found, **({"GCNConv": peers.GraphConv(ours)} if every else {})}


def transforms(case: Case, poset: ps.Poset, args: argparse.Namespace, every: bool) -> Contenders:
    def staged(transform: peers.Transforms) -> Callable[[Tensor], Tensor]:
        inverse, fresh = case.operator == "moebius", transform.in_place
        return lambda x: peers.Swap.apply(transform(peers.Swap.apply(x, fresh), inverse), fresh)

    found = peer_transforms(case, poset, args.device, every)
    ours = getattr(ps, case.operator)
    return {
        "ours": lambda x: ours(x, poset, backend=args.backend),
        **{name: staged(each) for name, each in found.items()},
    }


def rules(case: Case, poset: ps.Poset, args: argparse.Namespace, every: bool) -> Contenders:
    rule = consistency_rule(case.operator, poset)
    found = {"ours": lambda x: rule(x.squeeze(2))}
    if case.operator == "conditional":
        zeta = peers.csr(poset, args.device)
        lowered = peers.levelwise_maximum(poset.dual(), args.device)

        def conditional(x: Tensor) -> Tensor:
            terms = peers.Swap.apply(nn.functional.logsigmoid(x.squeeze(2)), False)
            marginals = peers.Swap.apply(zeta(terms), False).exp()
            # The same guarantee as ours, that rounding lifts no child, but without a gradient.
            return marginals - (marginals + lowered(-marginals.detach())).detach()

        return {**found, "CSR": conditional}
    levelwise = peers.levelwise_maximum(poset, args.device)
    found["scatter"] = lambda x: levelwise(x.squeeze(2).sigmoid())
    if len(poset) <= 2_000:
        dense = peers.dense_maximum(poset, args.device)
        found["dense"] = lambda x: dense(x.squeeze(2).sigmoid())
    return found


def measure(case: Case, args: argparse.Namespace, every: bool) -> dict[str, Any]:
    """Check that the contenders agree, then time them. ``every`` adds the slow references."""
    torch.manual_seed(0)
    poset = order(case.order, args.ontology)
    kinds = {"zeta": transforms, "moebius": transforms, "max": rules, "conditional": rules}
    contenders = kinds.get(case.operator, convolutions)(case, poset, args, every)
    x = torch.randn(case.batch, len(poset), case.inputs, device=args.device, requires_grad=True)
    grad = torch.randn_like(contenders["ours"](x))
    expected = _value_and_gradient(contenders["ours"], x, grad)
    for name in contenders.keys() - {"ours", *REFERENCES}:
        for a, b in zip(_value_and_gradient(contenders[name], x, grad), expected, strict=True):
            if not (error := (a - b).norm() / b.norm()) < 1e-2:
                raise RuntimeError(f"{name} differs from ours by {error:.1e} on {case}")

    def step(contender: Any, backward: bool) -> timing.Step:
        inputs = [x, *(contender.parameters() if isinstance(contender, nn.Module) else [])]
        if backward:
            return lambda: torch.autograd.grad(contender(x), inputs, grad)
        return torch.no_grad()(lambda: contender(x))

    result = {**case._asdict(), "size": len(poset)}
    for key, backward in ("forward", False), ("both", True):
        steps = {name: step(contender, backward) for name, contender in contenders.items()}
        if backward:
            result["megabytes"] = {
                n: timing.peak_megabytes(s, args.device) for n, s in steps.items()
            }
        if case.operator == "spectral":
            steps["floor"] = peers.floor(x, case.outputs, backward)
        result[key] = timing.milliseconds(steps, args.device, args.seconds * (3 if every else 1))
    return result


def _value_and_gradient(contender: Any, x: Tensor, grad: Tensor) -> tuple[Tensor, Tensor]:
    y = contender(x)
    return y.detach(), *torch.autograd.grad(y, x, grad)


def best_peer(times: dict[str, float]) -> str:
    return min((name for name in times if name not in ("ours", *REFERENCES)), key=times.__getitem__)


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ontology", type=Path, help="a Gene Ontology OBO file")
    parser.add_argument("--suites", nargs="+", choices=list(SUITES), default=list(SUITES))
    parser.add_argument("--only", default="", help="run the orders whose name contains this")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--backend", default="auto")
    parser.add_argument("--seconds", type=float, default=0.3, help="for each contender")
    parser.add_argument("--keep-heap", action="store_true", help=timing.keep_heap.__doc__)
    parser.add_argument("--output", type=Path, default=Path("runs/benchmarks"))
    args = parser.parse_args(argv)
    warnings.filterwarnings("ignore", "Sparse")
    if args.keep_heap:
        timing.keep_heap()
    args.output.mkdir(parents=True, exist_ok=True)
    for suite in args.suites:
        results = []
        for case in (case for case in SUITES[suite] if args.only in case.order):
            results.append(measure(case, args, every=suite == "headline"))
            times = results[-1]["both"]
            shown = ", ".join(f"{name} {value:.3g}" for name, value in times.items())
            ratio = times[best_peer(times)] / times["ours"]
            print(f"{' '.join(map(str, case)):36}{ratio:6.1f}x   ms: {shown}", flush=True)
        name = suite + "-kept-heap" * args.keep_heap
        (args.output / f"{name}.json").write_text(json.dumps(results, indent=1))


if __name__ == "__main__":
    main()
