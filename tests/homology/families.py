"""Generated protein families, and a tiny language model with random weights."""

import random
import shutil

import pytest
import torch

from tests import miniature

AMINO_ACIDS = "ACDEFGHIKLMNPQRSTVWY"
needs_diamond = pytest.mark.skipif(not shutil.which("diamond"), reason="diamond is not installed")


def protein(rng, length=120):
    return "".join(rng.choices(AMINO_ACIDS, k=length))


def mutant(rng, sequence, rate=0.15):
    return "".join(rng.choice(AMINO_ACIDS) if rng.random() < rate else r for r in sequence)


def families(count, size):
    """``{id: (sequence, terms)}``. Only its family tells a protein's terms."""
    rng, made, terms = random.Random(0), {}, list(miniature.MOTIFS)
    for family in range(count):
        founder = protein(rng)
        labels = [rng.choice([*terms[:3], miniature.RARE])] + [rng.choice(terms[3:])] * (family % 2)
        made |= {f"F{family}_{i}": (mutant(rng, founder), labels) for i in range(size)}
    return made


def write_language_model(folder, seed=0, **config):
    transformers = pytest.importorskip("transformers")
    tokens = ["<cls>", "<pad>", "<eos>", "<unk>", *AMINO_ACIDS, *"XBUZO", "<mask>"]
    vocabulary = miniature.write(folder / "vocab.txt", "\n".join(tokens))
    transformers.EsmTokenizer(str(vocabulary)).save_pretrained(folder)
    sizes = {"hidden_size": 16, "intermediate_size": 32, "max_position_embeddings": 66}
    config = transformers.EsmConfig(
        vocab_size=len(tokens),
        pad_token_id=1,
        mask_token_id=len(tokens) - 1,
        num_hidden_layers=2,
        num_attention_heads=2,
        initializer_range=0.3,
        **sizes | {"position_embedding_type": "rotary", "token_dropout": True} | config,
    )
    torch.manual_seed(seed)
    transformers.EsmForMaskedLM(config).save_pretrained(folder)
    return folder
