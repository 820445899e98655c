"""Networks from counts of votes, ``[..., rankings, 1]``, to a logit for each ranking."""

import math
from itertools import combinations

import torch
from torch import Tensor, nn

from poset_sol.nn.lattice_conv import Domain, JoinConv, MeetConv
from poset_sol.nn.subset_conv import SubsetConv
from poset_sol.order import Poset
from poset_sol.order.limits import check_size
from poset_sol.rankings.numbering import items_of, pair_signs

MAX_TERMS = 1 << 25  # Of the likelihoods of one election: sets of references times rankings.


class MeetJoinLayer(nn.Module):
    """The thesis's model: one ``MeetConv`` plus one ``JoinConv``, without a bias.

    It relates only comparable rankings, and so depends on the items' numbering.

    Args:
        poset: The rankings.
        domain: Whether to learn the frequency responses or the filters.
    """

    out_features = 1

    def __init__(self, poset: Poset, domain: Domain = "spectral") -> None:
        super().__init__()
        self.meet = MeetConv(poset, 1, 1, domain, bias=False, weights="depthwise")
        self.join = JoinConv(poset, 1, 1, domain, bias=False, weights="depthwise")

    def forward(self, counts: Tensor) -> Tensor:
        return self.meet(counts) + self.join(counts)


class ConsensusNetwork(nn.Module):
    """One :class:`~poset_sol.nn.SubsetConv` and a temperature, for one reference ranking.

    The filter starts at zero. The order of the logits depends only on the shares of the votes;
    they spread out with the number of voters and, by a learned factor, with how far those agree.

    Args:
        poset: ``permutations(n)``.
        subset_size: The convolutions act on the rankings of this many items.

    Example:
        >>> from poset_sol import permutations
        >>> ConsensusNetwork(permutations(4))(torch.ones(2, 24, 1)).shape
        torch.Size([2, 24, 1])
    """

    out_features = 1

    def __init__(self, poset: Poset, subset_size: int = 3) -> None:
        super().__init__()
        self.conv = SubsetConv(poset, 1, subset_size)
        self.pairs = math.comb(items_of(poset.num_nodes), 2)
        self.log_trust = nn.Parameter(torch.empty(()))
        for parameter in self.parameters():
            nn.init.zeros_(parameter)

    def forward(self, counts: Tensor) -> Tensor:
        shares, voters = _shares(counts)
        scores = self.conv(shares - 1 / shares.shape[-2])
        agreement = scores.square().mean(-2, keepdim=True) * self.pairs
        sharpness = (voters * (1 + self.log_trust.exp() * voters * agreement)).sqrt()
        return scores * (self.pairs * sharpness)


class MixtureNetwork(nn.Module):
    """For several reference rankings: lattice convolutions shortlist, and a likelihood decides.

    The network keeps a few features for each ranking. In a round, a
    :class:`~poset_sol.nn.SubsetConv` spreads two kinds of signal: the votes, gated by the features
    as by an E-step, and softmaxes over the rankings, by which candidates suppress their neighbours.
    Every set of ``references`` shortlisted rankings is then weighed as a Mallows mixture, at a
    learned estimate of the dispersion. All is equivariant, barring ties at the shortlist's end.

    Args:
        poset: ``permutations(n)``.
        references: How many there are. A ``RankingTask`` takes that from its data.
        shortlist: How many rankings the likelihood chooses among.
        width: Features of each ranking.
        rounds: How many rounds follow the first convolution.
        signals: Signals of each kind in a round.
        subset_size: The convolutions act on the rankings of this many items.

    Shapes:
        ``[..., rankings, 1] -> [..., rankings, 2]``: the convolutions' logits, and the final ones.

    Example:
        >>> from poset_sol import permutations
        >>> MixtureNetwork(permutations(4), references=2)(torch.ones(3, 24, 1)).shape
        torch.Size([3, 24, 2])
    """

    out_features = 2

    def __init__(
        self,
        poset: Poset,
        references: int | None = None,
        shortlist: int = 8,
        width: int = 4,
        rounds: int = 2,
        signals: int = 2,
        subset_size: int = 4,
    ) -> None:
        super().__init__()
        if min(width, signals) < 1 or rounds < 0:
            raise ValueError("width and signals must be at least 1, and rounds at least 0.")
        self.conv = SubsetConv(poset, width, subset_size)
        self.first = _update(width + 1, width)
        self.rounds = nn.ModuleList(
            _Round(poset, width, signals, subset_size) for _ in range(rounds)
        )
        self.last = _Pointwise(width, 1, gain=3)
        self.decide = _Shortlist(poset.num_nodes, references, min(shortlist, poset.num_nodes))

    def forward(self, counts: Tensor) -> Tensor:
        shares, voters = _shares(counts.reshape(math.prod(counts.shape[:-2]), *counts.shape[-2:]))
        # In the rounds the axes are channels, rankings and samples.
        votes = shares.permute(2, 1, 0).contiguous() * math.sqrt(shares.shape[1])
        votes = votes.to(self.last.weight.dtype)
        copies = (votes - votes.mean(1, True)).expand(self.conv.channels, -1, -1)
        features = self.first(torch.cat([_spread(self.conv, copies), votes]))
        for step in self.rounds:
            features = step(features, votes)
        logits = self.last(features)[0].T.to(shares.dtype)
        with torch.autocast(counts.device.type, enabled=False):
            both = torch.stack([logits, self.decide(logits, shares[..., 0], voters[..., 0])], -1)
        return both.view(*counts.shape[:-1], 2)


class _Shortlist(nn.Module):
    """Each ranking's share of the posterior over the sets of best-scored rankings, as a logit."""

    signs: Tensor
    sets: Tensor

    def __init__(self, rankings: int, references: int | None, length: int) -> None:
        super().__init__()
        if references is None or not 1 <= references <= length:
            raise ValueError(
                f"references must be from 1 to the shortlist's {length}, got {references}."
            )
        cells = math.comb(length, references) * rankings
        check_size("An election", cells, "terms", MAX_TERMS, "Use a shorter shortlist.")
        self.references, self.length = references, length
        chosen = torch.tensor(list(combinations(range(length), references)))
        sets = torch.zeros(len(chosen), length).scatter_(1, chosen, 1.0)
        self.register_buffer("sets", sets, persistent=False)
        self.register_buffer("signs", torch.tensor(pair_signs(items_of(rankings))), False)
        self.judge = nn.Sequential(nn.Linear(3, 8), nn.Tanh(), nn.Linear(8, 3))

    def forward(self, logits: Tensor, shares: Tensor, voters: Tensor) -> Tensor:
        signs, sets = self.signs.to(logits.dtype), self.sets.to(logits.dtype)
        best = logits.topk(self.length).indices
        distances = (signs.T[best] / -2) @ signs + len(signs) / 2
        # Three measures of how far the votes scatter.
        near = [distances[:, :count].amin(1) * shares for count in (self.references, None)]
        scatter = [*(part.sum(1) for part in near), (shares.square().sum(1) + 1e-6).log() + 3]
        judged = self.judge(torch.stack(scatter, 1).to(self.sets.dtype)).to(logits.dtype)
        sharpness, trust, doubt = judged.split(1, 1)
        # The floor keeps the logarithms finite.
        densities = (distances * -sharpness.exp()[..., None]).clamp(min=-60).exp()
        means = (shares[:, None] @ (sets @ densities).log().mT)[:, 0]
        likelihoods = means * (voters * trust.sigmoid())
        posterior = likelihoods.softmax(1) @ sets / self.references
        doubt = (doubt - 2).sigmoid()  # That a reference is not on the shortlist.
        mixed = (doubt * logits.detach().softmax(1)).scatter_add(1, best, (1 - doubt) * posterior)
        return (mixed + 1e-30).log()


class _Round(nn.Module):
    def __init__(self, poset: Poset, width: int, signals: int, subset_size: int) -> None:
        super().__init__()
        self.gates, self.candidates = _Pointwise(width, signals), _Pointwise(width, signals, gain=3)
        self.conv = SubsetConv(poset, 2 * signals, subset_size)
        self.update = _update(width + 2 * signals, width, start=0.3)

    def forward(self, features: Tensor, votes: Tensor) -> Tensor:
        gated = self.gates(features).sigmoid() * votes
        signals = torch.cat([gated, self.candidates(features).softmax(1)])
        spread = _spread(self.conv, 2.5 * (signals - signals.mean(1, True)))
        return features + self.update(torch.cat([features, spread]))


class _Pointwise(nn.Linear):
    """A linear map of the first axis, whose weights are ``gain`` times those that are learned."""

    def __init__(self, inputs: int, outputs: int, gain: float = 1.0, start: float = 1.0) -> None:
        super().__init__(inputs, outputs)
        self.gain = gain
        nn.init.normal_(self.weight, std=start / math.sqrt(inputs))
        nn.init.zeros_(self.bias)

    def forward(self, x: Tensor) -> Tensor:
        y = torch.addmm(self.bias[:, None], self.weight, x.flatten(1), alpha=self.gain)
        return y.view(self.out_features, *x.shape[1:])


def _update(inputs: int, width: int, start: float = 1.0) -> nn.Module:
    return nn.Sequential(
        _Pointwise(inputs, width), nn.ReLU(), _Pointwise(width, width, start=start)
    )


def _spread(conv: SubsetConv, x: Tensor) -> Tensor:
    return conv(x.permute(2, 1, 0)).permute(2, 1, 0)


def _shares(counts: Tensor) -> tuple[Tensor, Tensor]:
    """The votes' shares and their number, in a type that holds both."""
    counts = counts.to(torch.promote_types(counts.dtype, torch.float32))
    voters = counts.sum(-2, keepdim=True).clamp(min=1e-12)
    return counts / voters, voters
