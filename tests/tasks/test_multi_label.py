from functools import partial

import numpy as np
import pytest
import torch
from pytorch_lightning import Trainer

from poset_sol.datamodules import ProteinDataModule
from poset_sol.encoders import MLP, DilatedCNN
from poset_sol.tasks import MultiLabelTask, load_model
from tests import miniature
from tests.metrics.definitions import measures
from tests.miniature import CC, MF, TERMS, ancestors

MADE = miniature.proteins()
ENCODER = partial(DilatedCNN, channels=(8,), pooling="max")
pytestmark = pytest.mark.filterwarnings("ignore:.*(many workers|LeafSpec|in eval mode)")


def trainer(**options):
    quiet = ("logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary")
    return Trainer(accelerator="cpu", **dict.fromkeys(quiet, False), **options)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    root = miniature.write_cafa3(tmp_path_factory.mktemp("task"))
    data = ProteinDataModule(root, min_count=8, fractions=(0.4, 0.3, 0.3), batch_size=8)
    torch.manual_seed(0)
    model, fit = MultiLabelTask(data.schema, ENCODER, lr=0.02), trainer(max_epochs=2)
    fit.fit(model, data)
    fit.save_checkpoint(root / "model.ckpt")
    return model, data, root / "model.ckpt"


def pairs(model, part, namespace, threshold):
    """The predicted and true terms of each protein that is known in the namespace."""
    scored = {term for term, (space, parents) in TERMS.items() if space == namespace and parents}
    for name, row in zip(part.ids, model.predict(part.samples).tolist(), strict=True):
        true = scored & set().union(*map(ancestors, MADE[name][1]))
        scores = zip(model.schema.poset.elements, row, strict=True)
        if true:
            yield scored & {term for term, score in scores if score >= threshold}, true


def f_measure(sets):
    precisions = [len(guess & true) / len(guess) for guess, true in sets if guess]
    recall = np.mean([len(guess & true) / len(true) for guess, true in sets])
    return 2 / (1 / np.mean(precisions) + 1 / recall) if recall else 0


def micro_f1(sets):
    return 2 * sum(len(a & b) for a, b in sets) / sum(len(a) + len(b) for a, b in sets)


@pytest.mark.parametrize("namespace", [MF, CC])
def test_scores_follow_their_definitions_with_terms_outside_the_vocabulary(trained, namespace):
    model, data, _ = trained
    [results] = trainer().test(model, data, verbose=False)
    assert data.sets["test"].missing.any()
    thresholds = np.arange(0.01, 1, 0.01)
    val, test = (
        [list(pairs(model, data.sets[split], namespace, t)) for t in thresholds]
        for split in ("val", "test")
    )
    chosen = np.argmax([f_measure(sets) for sets in val])
    assert model.thresholds[namespace] == pytest.approx(thresholds[chosen])
    assert results[f"test/fmax/{namespace}"] == pytest.approx(max(map(f_measure, test)))
    assert results[f"test/f1/{namespace}"] == pytest.approx(micro_f1(test[chosen]))
    assert results[f"test/f1_at_half/{namespace}"] == pytest.approx(micro_f1(test[49]))
    reached = [
        {term: t for t, (guess, _) in zip(thresholds, sets, strict=True) for term in guess}
        for sets in zip(*test, strict=True)
    ]
    expected = measures(reached, [true for _, true in test[0]])
    for key in ("aupr", "coverage"):
        assert results[f"test/{key}/{namespace}"] == pytest.approx(expected[key])
    both = [results[f"test/fmax/{name}"] for name in (MF, CC)]
    assert results["test/fmax"] == pytest.approx(np.mean(both))


def test_scores_do_not_depend_on_the_batch_size(trained, monkeypatch):
    model, data, _ = trained
    [expected] = trainer().test(model, data, verbose=False)
    monkeypatch.setattr(data, "batch_size", 1)
    assert trainer().test(model, data, verbose=False)[0] == pytest.approx(expected, rel=1e-5)


def test_an_unknown_namespace_teaches_nothing(trained):
    _, data, _ = trained
    model, part = MultiLabelTask(data.schema, ENCODER), data.sets["train"]
    model.logits_and_loss(part[np.flatnonzero(~part.known[:, 0])])[1].backward()
    taught = (model.head.linear.bias.grad != 0).tolist()
    assert not any(
        t for t, space in zip(taught, data.schema.namespaces, strict=True) if space == CC
    )
    assert any(taught)


def test_one_call_loads_a_model_that_python_trained(trained):
    model, data, path = trained
    samples = data.sets["test"].samples
    for loaded in (load_model(path), MultiLabelTask.load_from_checkpoint(path)):
        assert torch.equal(loaded.predict(samples), model.predict(samples))
        assert loaded.thresholds == model.thresholds
    assert model.predict([]).shape == (0, len(data.schema.poset))


def test_a_trainer_refuses_other_labels(trained):
    model, _, path = trained
    with pytest.raises(ValueError, match=r"labels .* differ"):
        trainer().test(model, ProteinDataModule(path.parent, namespace=MF))


def test_a_threshold_does_not_outlive_its_weights(trained):
    _, data, path = trained
    model = load_model(path).train()
    trainer(max_steps=1, limit_val_batches=0).fit(model, data)
    assert model.thresholds == {}


@pytest.mark.parametrize("encoder", [lambda width: MLP(width), partial(MLP, hidden=range(3, 5))])
def test_an_encoder_that_no_checkpoint_could_rebuild_is_refused_at_once(trained, encoder):
    with pytest.raises(ValueError, match="so that a checkpoint can"):
        MultiLabelTask(trained[1].schema, encoder)
