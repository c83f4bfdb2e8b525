from matplotlib.backends.backend_agg import FigureCanvasAgg

import spherenets as sn


def test_the_longest_sources_stay_inside_the_figure():
    figure = sn.rates("t^2", 3, [16, 64], readout="uniform", weights="sphere", bias_var=0.5, effort=0).figure()
    FigureCanvasAgg(figure).draw()
    legend = figure.legends[0].get_window_extent()
    assert 0 <= legend.x0 < legend.x1 <= figure.bbox.x1
