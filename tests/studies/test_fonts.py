import warnings

import matplotlib
import pytest

from spherenets.io.output import figure_bytes
from spherenets.studies.figures.style import new_figure, tidy


def drawn(name):
    figure = new_figure("Größe Функция", 4, 3)
    tidy(figure.subplots(), name, "y")
    with warnings.catch_warnings(action="error"):
        return figure_bytes(figure, "pdf")


def test_a_character_that_the_usual_font_lacks_comes_from_another(caplog):
    assert b"DejaVuSans" in (pdf := drawn("x \N{MATHEMATICAL SCRIPT CAPITAL W}")) and b"STIXGeneral" in pdf
    assert not caplog.records
    with matplotlib.rc_context({"font.family": "DejaVu Serif"}):
        assert b"DejaVuSerif" in drawn("x")


def test_a_character_that_no_font_has_is_named_in_a_warning():
    with pytest.raises(UserWarning, match=str(0x10FFFD)):
        drawn("x \U0010fffd")
