import math
from dataclasses import replace

import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.mathtext import MathTextParser

import spherenets as sn
from spherenets.activations.formulas.catalogue import NAMED
from spherenets.activations.formulas.normal_form import normal_form
from spherenets.studies.notation import formula_tex

FLAT = {2**j: (0.1, 0.2) for j in range(4, 41, 4)}


def legend_fits(figure):
    FigureCanvasAgg(figure).draw()
    legend = figure.legends[0].get_window_extent()
    return 0 <= legend.x0 < legend.x1 <= figure.bbox.x1 and 0 <= legend.y0 < legend.y1 < figure.axes[0].bbox.y0


def test_the_longest_sources_stay_inside_the_figure():
    assert legend_fits(
        sn.rates("t^2", 3, [16, 64], readout="uniform", weights="sphere", bias_var=0.5, effort=0).figure()
    )


def test_legends_have_mathematics_and_the_certified_slope():
    relu, cubic = (sn.rates(name, 3, [16, 256]) for name in ("relu", "t^3 - 3t"))
    legend = " ".join(text.get_text() for text in relu.figure().legends[0].get_texts())
    assert "$k^{-3/4}$" in legend and r"$\log\log k/\log k$" in legend
    assert cubic.figure().get_suptitle().startswith("$t^{3} - 3 t$, dimension 3")
    both = sn.compare([relu, cubic]).figure()
    assert [text.get_text() for text in both.legends[0].get_texts()][:2] == ["relu", "$t^{3} - 3 t$"]
    [(k, start), (last, end)] = next(x for x in both.axes[0].lines if x.get_label() == "$k^{-3/4}$").get_xydata()
    assert math.log(end / start, last / k) == pytest.approx(-3 / 4)
    assert relu.brackets[last].lower < end < relu.brackets[last].upper


def test_every_formula_that_is_typeset_can_be_drawn():
    texts = [f"{name}(2t)" for name in [*NAMED, "atan", "tan", "sinh", "cosh", "exp", "sqrt"]] + ["pi t^(1/3) / 7"]
    typed = {text: formula_tex(text, normal_form(text)) for text in [*texts, "0.123t", "GELU"]}
    assert {text for text, tex in typed.items() if tex is None} == {"step(2t)", "0.123t", "GELU"}
    for tex in filter(None, typed.values()):
        MathTextParser("path").parse(f"${tex}$")


def test_guide_lines_do_not_stretch_the_axes(by_hand):
    rates = replace(by_hand(FLAT), published=(sn.PublishedRate("someone", "k^(-1)", -1.0),))
    for figure in (rates.figure(), sn.compare([rates]).figure()):
        low, high = figure.axes[0].get_ylim()
        assert 0.09 < low < 0.1 and 0.2 < high < 0.22
        assert min(min(line.get_ydata()) for line in figure.axes[0].lines) < 1e-11


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_single_width_has_an_axis_around_it(by_hand):
    figure = sn.compare([by_hand({100: (0.1, 0.2)}, name) for name in ("relu", "tanh")]).figure()
    assert legend_fits(figure)
    assert 50 < figure.axes[0].get_xlim()[0] < 100 < figure.axes[0].get_xlim()[1] < 200


def test_many_bands_have_their_own_styles_and_users_labels_stay_text(by_hand):
    results = {f"_$\\nonsense{j}$ with a rather long name": by_hand(FLAT) for j in range(7)}
    results |= {"open": by_hand({16: (0, 0.2), 64: (0.1, math.inf)}), "exact": by_hand({16: (0, 0)})}
    figure = sn.compare(results).figure()
    assert legend_fits(figure)
    assert len({(line.get_color(), line.get_linestyle()) for line in figure.axes[0].lines[:18]}) == 9
    assert figure.legends[0].get_texts()[8].get_text() == "exact (the distance is 0)"
