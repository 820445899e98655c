import pytest
import torch
from torch.nn import functional as F

from poset_sol.encoders import DilatedCNN, dilated_cnn

SHAPES = [
    {},
    {"pooling": "max", "normalize": True, "kernel_size": [5, 3, 1]},
    {"pooling": "mean_max", "normalize": True, "downsample": [3, 2, 1]},
    {"pooling": "mean_max", "downsample": 2, "dilation_base": 3},
]


def encoder(**options):
    torch.manual_seed(0)
    model = DilatedCNN(22, channels=[6, 7, 8], **options).double().eval()
    for name, parameter in model.named_parameters():
        if "bias" in name:  # Biases are what leaks from padding into a sequence.
            parameter.data.normal_()
    return model


def test_defaults_are_the_published_labeller():
    model = DilatedCNN(22)
    assert model.embedding.embedding_dim == 16
    assert [conv.out_channels for conv in model.convs] == [32, 64, 128, 256, 512, 512]
    assert [conv.dilation[1] for conv in model.convs] == [1, 2, 4, 8, 16, 32]


def test_pooling_first_equals_projecting_every_position():
    model, tokens = encoder(), torch.randint(1, 22, (1, 30))
    project = torch.nn.Linear(8, 5).double()
    x = model.embedding(tokens).transpose(1, 2)
    for i, conv in enumerate(model.convs):
        x = F.conv1d(x, conv.weight[:, :, 0], conv.bias, padding="same", dilation=2**i).relu()
    torch.testing.assert_close(project(model(tokens)), project(x.transpose(1, 2)).mean(1))


@pytest.mark.parametrize("options", SHAPES)
def test_features_do_not_depend_on_the_batch(options):
    model = encoder(**options)
    rows = [torch.randint(1, 22, (length,)) for length in (1, 2, 7, 13, 64)]
    together = model(torch.nn.utils.rnn.pad_sequence(rows, batch_first=True))
    torch.testing.assert_close(together, torch.cat([model(row[None]) for row in rows]))


@pytest.mark.parametrize("options", SHAPES)
def test_windows_give_the_whole_sequences_features(options, monkeypatch):
    model, tokens = encoder(**options), torch.randint(1, 22, (2, 301))
    tokens[1, 95:] = 0
    whole = model(tokens)
    monkeypatch.setattr(dilated_cnn, "_WINDOW", 40)
    torch.testing.assert_close(model(tokens), whole)


@pytest.mark.parametrize(
    "options", [{"kernel_size": 4}, {"downsample": [2]}, {"pooling": "sum"}, {"embedding": 0}]
)
def test_bad_options_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        encoder(**options)


def test_vectors_are_refused():
    with pytest.raises(ValueError, match="MLP"):
        encoder()(torch.ones(2, 22))
