"""Miniature image data sets in the true formats. A class is a stripe of its own colour."""

import random

import numpy as np
from PIL import Image

from tests.miniature import CONFIGS

COLOURS = {"cat": (255, 0, 0), "dog": (0, 255, 0), "person": (0, 0, 255), "train": (255, 255, 0)}
TINY = "test_resnet.r160_in1k"
TINY_FLAGS = [f"--data.backbone={TINY}", "--data.weights=random", "--data.size=32"]


def write_image(path, labels, seed=0):
    pixels = np.random.default_rng(seed).integers(0, 40, (32, 48, 3), np.uint8)
    for place, (name, colour) in enumerate(COLOURS.items()):
        if name in labels:
            pixels[:, 12 * place : 12 * place + 12] = colour
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)
    return path


def scenes(count, first=0):
    """``{id: {class: flag}}``. Every fifth has a class with only difficult objects."""
    made = {}
    for number in range(first, first + count):
        rng = random.Random(number)
        *shown, hidden = rng.sample(list(COLOURS), rng.randint(2, 3))
        made[f"{number:06d}"] = dict.fromkeys(shown, 1) | ({} if number % 5 else {hidden: 0})
    return made


def annotation(flags):
    """A present class has a difficult object too, and a person has a head."""
    objects = [(name, d) for name, flag in flags.items() for d in ([0, 1] if flag else [1])]
    parts = {"person": "<part><name>head</name></part>"}
    body = "".join(
        f"<object>{parts.get(name, '')}<name>{name}</name><difficult>{hard}</difficult></object>"
        for name, hard in objects
    )
    return f"<annotation><owner><name>?</name></owner>{body}</annotation>"


def write_voc(root, splits=None, year=2007):
    """Write ``{split: scenes}`` under ``root``, and return the year's folder."""
    splits = splits or {"train": scenes(40), "val": scenes(16, 100)}
    if "train" in splits:
        splits = splits | {"trainval": splits["train"] | splits["val"]}
    folder = root / "VOCdevkit" / f"VOC{year}"
    main = folder / "ImageSets" / "Main"
    for place in main, folder / "Annotations":
        place.mkdir(parents=True, exist_ok=True)
    for split, made in splits.items():
        (main / f"{split}.txt").write_text("".join(f"{name}\n" for name in made))
        for label in COLOURS:
            lines = [f"{name} {flags.get(label, -1):2d}\n" for name, flags in made.items()]
            (main / f"{label}_{split}.txt").write_text("".join(lines))
        for name, flags in made.items() if split != "trainval" else ():
            shown = [label for label in flags if flags[label]]
            write_image(folder / "JPEGImages" / f"{name}.jpg", shown, int(name))
            (folder / "Annotations" / f"{name}.xml").write_text(annotation(flags))
    return folder


def write_folder(folder, count=30):
    """Photos in two subfolders, and a table of their labels as paths. Returns the table."""
    kinds = {"cat": "animal/cat", "dog": "animal/dog", "person": "person", "train": "train"}
    lines = ["file,labels"]
    for number, (name, flags) in enumerate(scenes(count).items()):
        shown, file = [label for label in flags if flags[label]], f"{'ab'[number % 2]}/{name}.png"
        write_image(folder / file, shown, number)
        lines.append(f"{file},{';'.join(kinds[label] for label in shown)}")
    (folder / "labels.csv").write_text("\n".join(lines) + "\n")
    return folder / "labels.csv"


def miniature_run(folder, config="voc/label_set.yaml"):
    """The flags of a quick fit of a config for VOC or for a folder, and the images to predict."""
    flags = ["--config", str(CONFIGS / config), *TINY_FLAGS, "--data.batch_size=8"]
    flags += ["--trainer.max_epochs=2", "--trainer.check_val_every_n_epoch=1"]
    if config.startswith("voc"):
        flags += ["--data.num_classes=3"] * ("thesis" in config)
        images = write_voc(folder / "data", {"train": scenes(24), "val": scenes(7, 100)})
        return [*flags, f"--data.root={folder / 'data'}"], images / "JPEGImages"
    table = write_folder(folder / "data")
    return [*flags, f"--data.train={table}", "--data.test_fraction=0.2"], table
