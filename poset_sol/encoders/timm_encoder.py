"""The encoder for images: any of timm's networks, without its classifier."""

import sys
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
from torch import Tensor, nn

MAX_SIZE = 2048


@dataclass(frozen=True)
class Backbone:
    """A network of timm, and the weights that it starts from.

    Attributes:
        name: Its name in timm, such as ``resnet18.a1_in1k``. The tag after the dot chooses the
            hub's weights and the preprocessing.
        weights: ``hub``, ``random``, or a safetensors or PyTorch file.
        size: The side of its square images; by default the one that it was trained at.
    """

    name: str
    weights: str = "hub"
    size: int | None = None

    def config(self) -> dict[str, Any]:
        """timm's description of the network and its preprocessing. The hub is not asked."""
        timm, name = _timm(), self.name.removeprefix("hf-hub:").removeprefix("timm/")
        architecture = name.partition(".")[0]
        if not timm.is_model(architecture):
            raise ValueError(f"timm has no model {self.name}; timm.list_models() gives its names")
        try:
            config = timm.get_pretrained_cfg(name)
        except RuntimeError:
            known = timm.list_pretrained(f"{architecture}.*")
            raise ValueError(f"timm has no {name}; it has {', '.join(known)}") from None
        config = (config or timm.models.PretrainedCfg()).to_dict(remove_null=False)
        size = config["input_size"][-1] if self.size is None else self.size
        if not 1 <= size <= MAX_SIZE:
            raise ValueError(f"the images' size must be between 1 and {MAX_SIZE}, got {size}")
        return config | {"name": name, "size": size}


class TimmEncoder(nn.Module):
    """The pooled features of a timm network. It normalises its inputs as that network expects.

    Args:
        backbone: The network, or just its name for the hub's weights.
        drop_path: The rate of stochastic depth, for the networks that have it.
        lr_scale: A task trains it at this multiple of the head's learning rate.

    Shapes:
        ``[batch, 3, size, size]`` RGB values from 0 to 1 ``-> [batch, out_features]``
    """

    mean: Tensor
    std: Tensor

    def __init__(
        self, backbone: Backbone | str, drop_path: float = 0.0, lr_scale: float = 1.0
    ) -> None:
        super().__init__()
        if not isinstance(backbone, Backbone | str):
            raise ValueError("TimmEncoder reads pixels: give images, and --data.fine_tune true")
        backbone = Backbone(backbone) if isinstance(backbone, str) else backbone
        config = backbone.config()
        self.name, self.size, self.lr_scale = config["name"], config["size"], lr_scale
        self.network = _create(config, backbone.weights, drop_path)
        self.register_buffer("mean", torch.tensor(config["mean"]).view(-1, 1, 1))
        self.register_buffer("std", torch.tensor(config["std"]).view(-1, 1, 1))
        try:
            with torch.no_grad():
                self.out_features = self.eval()(torch.zeros(1, 3, self.size, self.size)).shape[1]
        except (RuntimeError, AssertionError):
            raise ValueError(
                f"{self.name} cannot read RGB images of size {self.size}; try a multiple of 32"
            ) from None
        self.train()

    def forward(self, images: Tensor) -> Tensor:
        if not images.is_floating_point():
            raise ValueError(f"expected pixels from 0 to 1, got {images.dtype}; divide by 255")
        if images.shape[0] == 0:  # Many networks reshape with a -1, which then has no value.
            return images.new_zeros(0, self.out_features)
        return self.network((images - self.mean) / self.std)

    def extra_repr(self) -> str:
        return f"{self.name}, size={self.size}"


def _create(config: dict[str, Any], weights: str, drop_path: float) -> nn.Module:
    name, options = config["name"], {"num_classes": 0, "drop_path_rate": drop_path or None}
    if config["fixed_input_size"] and (config["size"],) * 2 != tuple(config["input_size"][1:]):
        options["img_size"] = config["size"]
    try:
        network = _timm().create_model(name, pretrained=weights == "hub", **options)
    except (TypeError, AssertionError) as error:
        raise ValueError(f"{name} does not take this size or drop_path: {error}") from None
    except Exception as error:  # Those of the hub's HTTP client have no narrower base.
        if weights != "hub":
            raise
        raise FileNotFoundError(
            f"the hub did not give the weights of {name} ({type(error).__name__})\n"
            "Fetch them elsewhere, and give the file as --data.weights"
        ) from None
    if weights not in ("hub", "random"):
        _load(network, config, Path(weights).expanduser())
    return network


def _load(network: nn.Module, config: dict[str, Any], path: Path) -> None:
    """Unlike timm's own loading without a classifier, refuse weights that fit only in part."""
    if not path.is_file():
        raise FileNotFoundError(f"{path}: no such file; the weights are hub, random or a file")
    try:
        state = _timm().models.load_state_dict(str(path), weights_only=True)
    except Exception:  # Each file format has its own, with no narrower base.
        raise ValueError(f"{path}: not a file of weights, or a damaged or unsafe one") from None
    problem = f"{path} does not hold the weights of {config['name']}"
    # Translates the names in files that the network's authors published.
    translate = getattr(sys.modules[type(network).__module__], "checkpoint_filter_fn", None)
    try:
        state = translate(state, network) if translate else state
        missing, unexpected = network.load_state_dict(state, strict=False)
    except (RuntimeError, LookupError, AttributeError):
        raise ValueError(f"{problem}: their shapes differ") from None
    heads = config["classifier"] or ()
    heads = {name.partition(".")[0] for name in ([heads] if isinstance(heads, str) else heads)}
    if missing:
        raise ValueError(f"{problem}: it lacks {missing[0]}")
    if extra := [key for key in unexpected if key.partition(".")[0] not in heads]:
        raise ValueError(f"{problem}: it also has {extra[0]}")


def _timm() -> ModuleType:
    try:
        import timm
    except ModuleNotFoundError:
        raise ValueError(
            "a model of images needs the package timm\n"
            "Install it with `pip install timm`, or install poset_sol with the extra [images]"
        ) from None
    return timm
