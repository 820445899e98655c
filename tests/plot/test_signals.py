import numpy as np
import pytest
import torch

from poset_sol import Poset, permutations, powerset
from poset_sol.plot import plot_filter, plot_signal, plot_spectrum


def panels(figure):
    """For each heading, the value written under each name."""
    return {
        axes.get_title(): {
            name.get_text(): float(value.get_text())
            for name, value in zip(axes.texts[::2], axes.texts[1::2], strict=True)
        }
        for axes in figure.axes
    }


def test_a_signal_stands_beside_its_spectrum(tmp_path):
    x = torch.tensor([[0.0], [3], [2], [4]], requires_grad=True)
    figure = plot_spectrum(tmp_path / "s.png", powerset("ab"), x, title=r"$\notmath{$")
    assert (tmp_path / "s.png").read_bytes().startswith(b"\x89PNG")
    assert panels(figure) == {
        "Signal": {"{}": 0, "{a}": 3, "{b}": 2, "{a, b}": 4},
        "Meet spectrum": {"{}": 0, "{a}": 3, "{b}": 2, "{a, b}": -1},
    }
    heights = [text.get_position()[1] for text in figure.axes[0].texts[::2]]
    assert heights[0] < heights[1] == heights[2] < heights[3]
    red, _, blue, _ = figure.axes[1].patches[3].get_facecolor()
    assert blue > red


def test_a_filter_stands_beside_its_response():
    drawn = panels(plot_filter(None, permutations("ab"), [1, 2], "join"))
    assert drawn["Frequency response"] == {"a > b": 1, "b > a": 3}


def test_of_a_large_order_the_largest_values_are_drawn_in_their_order():
    values = np.zeros(1024)
    values[[1, 7, 512, 1023]] = 1, -5, 1e-3, 2
    figure = plot_signal(None, powerset(10), values, names=range(1024), max_elements=3)
    assert panels(figure) == {"": {"1": 1, "7": -5, "1023": 2}}
    assert len(figure.axes[0].collections[0].get_segments()) == 2
    assert figure.texts[0].get_text().startswith("The 3 of 1,024 elements")
    assert len(panels(plot_signal(None, Poset(range(99), []), np.arange(99)))[""]) == 8
    assert panels(plot_signal(None, powerset(10), 0 * values)) == {"": {"{}": 0}}


@pytest.mark.parametrize("values", [np.ones((4, 2)), [0, 1, 2, np.nan]])
def test_anything_but_one_finite_value_an_element_is_refused(values):
    with pytest.raises(ValueError, match="4 finite values"):
        plot_signal(None, powerset(2), values)
