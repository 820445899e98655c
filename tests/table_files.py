"""Small generated tables, in the formats that users bring."""

import csv
import random

PATHS = ["animal/cat", "animal/dog/pug", "plant/other", "animal/other", "plant"]


def rows(count=60, seed=0):
    """Rows whose numbers tell their labels. The ids are such as ``007``."""
    generator = random.Random(seed)
    made = []
    for number in range(count):
        kind = number % len(PATHS)
        made.append(
            {
                "id": f"{seed}{number:02d}",
                "size": round(kind + generator.gauss(0, 0.1), 3),
                "weight": None if number % 7 == 3 else round(generator.uniform(-9, 9), 2),
                "colour": generator.choice(["red", "NA", "dark, blue"]),
                "labels": PATHS[kind] + (";plant" if kind == 0 else ""),
            }
        )
    return made


def write_csv(path, records, columns=None, delimiter=","):
    with open(path, "w", newline="", encoding="utf-8") as file:
        names = columns or list(records[0])
        writer = csv.DictWriter(file, names, delimiter=delimiter, extrasaction="ignore")
        writer.writeheader()
        writer.writerows(records)
    return path


def miniature_run(folder, config="configs/table/flat.yaml"):
    """The flags of a quick fit, and a file to predict."""
    train, test = (
        write_csv(folder / "train.csv", rows()),
        write_csv(folder / "test.csv", rows(11, 1)),
    )
    flags = ["--config", config, "--data.train", train, "--data.test", test]
    return [*map(str, flags), "--trainer.max_epochs", "2"], test
