import pickle
import sys

import pytest
import timm
import torch
from safetensors.torch import save_file

from poset_sol.encoders.timm_encoder import Backbone, TimmEncoder
from tests.pictures import TINY

IMAGES = torch.rand(2, 3, 32, 32, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize("name", ["weights.safetensors", "weights.pth"])
def test_a_local_file_gives_timms_own_features(tmp_path, name):
    network, path = timm.create_model(TINY).eval(), tmp_path / name
    state = network.state_dict()
    save_file(state, path) if "safe" in name else torch.save({"state_dict": state}, path)
    mean, std = (torch.tensor(network.pretrained_cfg[k])[:, None, None] for k in ("mean", "std"))
    maps = network.forward_features((IMAGES - mean) / std)
    encoder = TimmEncoder(Backbone(f"timm/{TINY}", str(path), 32)).eval()
    torch.testing.assert_close(encoder(IMAGES), network.forward_head(maps, pre_logits=True))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda state: {f"other.{key}": value for key, value in state.items()}, "lacks conv1"),
        (lambda state: state | {"layer1.1.conv1.weight": torch.ones(1)}, "also has layer1.1"),
        (lambda state: state | {"bn1.weight": torch.ones(1)}, "shapes differ"),
        (lambda state: torch.nn.Linear(1, 1), "unsafe"),
    ],
)
def test_weights_that_fit_only_in_part_are_refused(tmp_path, change, message):
    torch.save(change(timm.create_model(TINY).state_dict()), path := tmp_path / "a.pth")
    with pytest.raises(ValueError, match=message):
        TimmEncoder(Backbone(TINY, str(path)))


@pytest.mark.parametrize("name", [TINY, "test_vit.r160_in1k"])
def test_it_is_a_plain_module(name):
    encoder = pickle.loads(pickle.dumps(TimmEncoder(Backbone(name, "random", 32))))
    encoder(IMAGES).square().sum().backward()
    assert all(parameter.grad is not None for parameter in encoder.parameters())
    before = {key: value.clone() for key, value in encoder.state_dict().items()}
    assert encoder(IMAGES[:0]).shape == (0, encoder.out_features)
    torch.testing.assert_close(encoder.state_dict(), before)
    assert encoder.double()(IMAGES.double()).dtype == torch.float64


def test_tresnet_has_its_own_preprocessing():
    config = Backbone("tresnet_l.miil_in1k_448").config()
    assert (config["size"], config["mean"], config["std"]) == (448, (0, 0, 0), (1, 1, 1))


@pytest.mark.parametrize(
    ("backbone", "message"),
    [
        (Backbone("resnet19"), "no model resnet19"),
        (Backbone("resnet18.a9"), "it has resnet18.a1_in1k"),
        (Backbone(TINY, "absent.pth"), "no such file"),
        (Backbone(TINY, "random", 10**5), "between 1 and 2048"),
        (Backbone("test_vit", "random", 8), "size 8"),
        (512, "fine_tune"),
    ],
)
def test_refusals(backbone, message):
    with pytest.raises((ValueError, FileNotFoundError), match=message):
        TimmEncoder(backbone)


def test_without_the_hub_or_timm(monkeypatch):
    def offline(*args, **options):
        raise ConnectionError

    monkeypatch.setattr(timm.models._builder, "load_pretrained", offline)
    with pytest.raises(FileNotFoundError, match=r"hub did not give.*\n.*--data\.weights"):
        TimmEncoder(TINY)
    monkeypatch.setitem(sys.modules, "timm", None)
    with pytest.raises(ValueError, match=r"pip install timm.*\[images\]"):
        TimmEncoder(TINY)
