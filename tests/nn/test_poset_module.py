import pytest
import torch
from safetensors.torch import load, save

from poset_sol import Poset, chain, permutations, powerset, product
from poset_sol.heads import FlatHead
from poset_sol.nn import JoinConv, MeetConv
from poset_sol.order.storage import pack, unpack

PETS = Poset.from_edges([("pet", "cat"), ("pet", "dog")])
FAMILIES = [
    chain(4),
    powerset(3),
    powerset("abcd", max_size=2),
    permutations(3).dual(),
    product(PETS, chain(2)),
]


@pytest.mark.parametrize(
    ("other", "difference"),
    [
        (Poset.from_edges([("pet", "cat"), ("pet", "rat")]), "'rat' is only in the first"),
        (Poset.from_edges([("pet", "dog"), ("pet", "cat")]), "element 1 is 'dog' against 'cat'"),
        (Poset.from_edges([("pet", "cat"), ("cat", "dog")]), "'dog' covers 'pet' only in the sec"),
        (chain(5), "5 elements against 3"),
    ],
)
def test_the_error_says_what_differs(other, difference):
    saved = torch.nn.Sequential(FlatHead(2, other)).state_dict()
    with pytest.raises(ValueError, match=rf"0 \(FlatHead\).*{difference}"):
        torch.nn.Sequential(FlatHead(2, PETS)).load_state_dict(saved, strict=False)


@pytest.mark.parametrize(
    ("saved", "difference"),
    [
        (JoinConv(PETS, 1, 1, mask=[1, 1, 0]), "the operation join"),
        (MeetConv(PETS, 1, 1, mask=[1, 0, 1]), "a support of 2"),
    ],
)
def test_a_filter_of_the_same_shape_with_another_meaning_is_refused(saved, difference):
    with pytest.raises(ValueError, match=difference):
        MeetConv(PETS, 1, 1, mask=[1, 1, 0]).load_state_dict(saved.state_dict())


@pytest.mark.parametrize("poset", FAMILIES, ids=repr)
def test_a_family_is_stored_as_its_arguments_and_equals_its_written_out_form(poset):
    again = unpack(pack(poset))
    assert (type(again), repr(again), again) == (type(poset), repr(poset), poset)
    written_out = Poset.from_dict(poset.to_dict())
    FlatHead(2, written_out).load_state_dict(FlatHead(2, poset).state_dict())
    with pytest.raises(ValueError, match="covers"):
        FlatHead(2, written_out.dual()).load_state_dict(FlatHead(2, poset).state_dict())


def test_names_of_any_kind_are_recorded():
    def poset(last):
        return Poset([frozenset("ab"), (1, "x"), object(), object(), None, last], [[0], [1]])

    FlatHead(2, poset(1.5)).load_state_dict(FlatHead(2, poset(1.5)).state_dict())
    with pytest.raises(ValueError, match=r"2\.5 is only in the first"):
        FlatHead(2, poset(1.5)).load_state_dict(FlatHead(2, poset(2.5)).state_dict())


def test_the_record_survives_safetensors_and_a_cast_of_the_whole_state():
    layer, fresh = MeetConv(powerset(4), 1, 1), MeetConv(powerset(4), 1, 1)
    layer.scale = 0.123456789
    fresh.load_state_dict({k: v.bfloat16() for k, v in load(save(layer.state_dict())).items()})
    assert fresh.scale == 0.123456789
