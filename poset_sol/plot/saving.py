"""Writing a figure to a file."""

from pathlib import Path

from matplotlib.figure import Figure

from poset_sol.io.atomic import atomic_path

_SUFFIXES = (".png", ".svg", ".pdf", ".jpg", ".jpeg")


def save_figure(figure: Figure, path: str | Path) -> None:
    """Write ``figure`` whole or not at all, in the format that the name's suffix gives."""
    suffix = Path(path).suffix.lower()
    if suffix not in _SUFFIXES:
        raise ValueError(f"{path}: a picture's name must end in one of {', '.join(_SUFFIXES)}")
    with atomic_path(path) as temporary:
        figure.savefig(temporary, format=suffix[1:], dpi=130, bbox_inches="tight", pad_inches=0.15)
