import numpy as np
import pytest

from poset_sol.order import Poset
from poset_sol.plot import plot_prediction

POSET = Poset.from_edges([("r", "a"), ("r", "b"), ("a", "c"), ("r", "d"), ("r", "e")], "rabcde")
SCORES = [1, 0.9, 0.2, 0.6, 0.01, 0.01]


def heights(figure):
    """The height of each label's heading, which is followed by its score."""
    return {text.get_text(): text.get_position()[1] for text in figure.axes[0].texts[::2]}


def test_only_relevant_labels_are_drawn_with_the_root_at_the_bottom():
    drawn = heights(plot_prediction(None, POSET, SCORES, truth=["d"]))
    assert set(drawn) == set("rabcd")
    assert drawn["r"] < drawn["a"] == drawn["b"] < drawn["c"]


def test_what_does_not_fit_is_counted():
    figure = plot_prediction(None, POSET, SCORES, max_terms=2)
    assert set(heights(figure)) == set("ra")
    assert figure.axes[0].get_legend().get_title().get_text().startswith("1 more predicted")


def test_nothing_predicted_draws_the_root():
    assert set(heights(plot_prediction(None, POSET, np.zeros(6)))) == {"r"}


def test_names_stay_text_and_inside_their_boxes(tmp_path):
    names = [r"$\notmath{$", "positive regulation of transcription " * 9, "W" * 99, "é", "", ""]
    figure = plot_prediction(tmp_path / "p.png", POSET, SCORES, names=names, title=names[0])
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")
    assert names[0] in heights(figure)
    figure.draw_without_rendering()
    for text in figure.axes[0].texts:
        assert text.get_window_extent().width / figure.dpi < 1.6


def test_refusals(tmp_path):
    with pytest.raises(ValueError, match="6 finite scores"):
        plot_prediction(None, POSET, SCORES[1:])
    with pytest.raises(ValueError, match="must end in"):
        plot_prediction(tmp_path / "p.txt", POSET, SCORES)
    assert not list(tmp_path.iterdir())
