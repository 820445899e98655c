"""A miniature MNIST in the true format, whose digit is the place of a bar."""

import gzip

import numpy as np

from tests.miniature import CONFIGS, QUIET


def idx(values):
    shape = b"".join(side.to_bytes(4) for side in values.shape)
    return bytes([0, 0, 8, values.ndim]) + shape + values.astype(np.uint8).tobytes()


def bars(count, seed=0):
    labels = np.arange(count) % 10
    images = np.random.default_rng(seed).integers(0, 40, (count, 28, 28), np.uint8)
    for image, label in zip(images, labels, strict=True):
        image[4:24, 4 + 2 * label : 6 + 2 * label] = 255
    return images, labels


def write_mnist(folder, train=200, test=30):
    folder.mkdir(parents=True, exist_ok=True)
    for part, count in ("train", train), ("t10k", test):
        for kind, values in zip(("images-idx3", "labels-idx1"), bars(count, count), strict=True):
            (folder / f"{part}-{kind}-ubyte.gz").write_bytes(gzip.compress(idx(values), 1))
    return folder


def miniature_run(folder, config="locally_connected"):
    """The flags of a short fit, and a file to predict."""
    root = write_mnist(folder / "mnist")
    flags = ["--config", CONFIGS / "mnist" / f"{config}.yaml", "--data.root", root, *QUIET]
    flags += ["--trainer.max_epochs=2", "--data.batch_size=16"]
    if config.startswith("sphere"):
        flags += ["--data.points=500", "--model.encoder.hidden=[32]"]
    return flags, root / "t10k-images-idx3-ubyte.gz"
