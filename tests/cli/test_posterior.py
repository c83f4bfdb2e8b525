import re

import numpy as np
import pytest

import spherenets as sn
from spherenets.studies.figures.posterior import posterior_figure


def arguments(folder, inputs, scale=1.0):
    table = np.random.default_rng(0).standard_normal((5, inputs + 1)) * [*[1] * inputs, scale]
    header = ",".join([*(f"pixel{i}" for i in range(inputs)), "y"])
    np.savetxt(folder / "data.csv", table, delimiter=",", header=header, comments="")
    return "posterior", "relu", "--data", folder / "data.csv", "--target", "y", "--effort", 0.1


def test_the_summary_leads_and_many_inputs_stay_in_the_files(command, tmp_path):
    given = arguments(tmp_path, 64)
    text, found = command(*given).out, command.json(*given)
    assert text.index("predictive mean") < text.index("W_2 <=") < text.index("network_mean")
    assert "pixel" not in text
    assert "pixel63" in found["rows"][0]
    assert f"{found['std_gap']['largest']:.3g} +- {found['std_gap']['largest_error']:.2g}" in text
    printed = float(re.search(r"W_2 <= (\S+) .*statistical at 99%\)", text)[1])
    assert found["w2_bound"]["value"] <= printed < 1.02 * found["w2_bound"]["value"]
    assert found["w2_bound"]["finite_sample"]
    assert found["bound"]["vacuous"]
    assert "lemma's bound on W_1 is vacuous" in text
    assert not re.search(r"W_1 <= \d", text)


def test_estimates_are_named_so(command, tmp_path):
    given = arguments(tmp_path, 2)
    text, estimate = command(*given).out, command.json(*given)["coupling_estimate"]
    assert "These are estimates" in text
    assert f"not bounds: coupled draws are {estimate['value']:.3g} +- {estimate['standard_error']:.2g} apart" in text


def test_the_lemma_is_printed_where_it_beats_the_trivial_bound(command, tmp_path):
    given = *arguments(tmp_path, 2), "--noise-var", 1000
    text, lemma = command(*given).out, command.json(*given)["bound"]
    label = re.search(r"W_1 <= \S+ \(posterior lemma(.*)\)", text)[1]
    assert label == ", statistical at 99%" + ", asymptotic" * (not lemma["finite_sample"])
    assert "pixel1" in text


def test_a_bound_that_steps_aside_is_not_printed(command, tmp_path):
    given = *arguments(tmp_path, 2, scale=1e5), "--width", 4
    assert command.json(*given)["w2_bound"] is None
    text = command(*given).out
    assert "<=" not in text
    assert "steps aside: noise_var is so small" in text


@pytest.mark.parametrize("inputs", [1, 64])
def test_legends_are_off_the_data(inputs):
    x = np.random.default_rng(0).standard_normal((4, inputs))
    found = sn.posterior(sn.DeepNetwork("relu", [32]), x, x[:, 0], effort=0.05, rng=0)
    figure = posterior_figure("title", ["x"] * inputs + ["y"], x, x[:, 0], x, found)
    figure.draw_without_rendering()
    legends = [axes.get_legend().get_window_extent() for axes in figure.axes]
    assert not any(box.overlaps(axes.bbox.padded(-1)) for box in legends for axes in figure.axes)
