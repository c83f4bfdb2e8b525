"""Hold the Bayesian Gaussian process against R's tgp, on the same data. It needs Rscript, with that package.

tgp's Matern kernel has one length scale and other priors, so the two should be close and not equal. A gap is measured
in predictive standard deviations. Exits 1 if the medians differ by over 0.25 of one, or the intervals by over 20%.
"""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from papers.stable_data import Split, jump_splits
from scipy import special

import spherenets as sn
from spherenets.io.output import text_table
from spherenets.studies.regression.scores import Prediction, predict

PROGRAM = """
set.seed(1)
read <- function(name) as.matrix(read.table(name))
fit <- tgp::bgp(read("x"), read("y"), read("new"), meanfn = "constant", corr = "matern", nu = 2.5,
                BTE = c(1000, 5000, 2), pred.n = FALSE, krige = FALSE, verb = 0)
write.table(cbind(fit$ZZ.med, fit$ZZ.q1, fit$ZZ.q2), "found", row.names = FALSE, col.names = FALSE)
"""


def problems() -> Iterator[tuple[str, Split]]:
    yield "jump at 0", next(jump_splits("jump-at-0", 1))
    rng = np.random.default_rng(0)
    for name, inputs in (("sine", 1), ("two sines", 2)):
        x = rng.uniform(-2, 2, (110, inputs))
        y = np.sin(2 * x).sum(axis=1) + rng.normal(0, 0.3, len(x))
        yield name, (x[:60], y[:60], x[60:], y[60:])


def by_tgp(x: np.ndarray, y: np.ndarray, new: np.ndarray) -> Prediction:
    with tempfile.TemporaryDirectory() as folder:  # tgp leaves files where it runs
        for name, values in (("x", x), ("y", y), ("new", new)):
            np.savetxt(Path(folder, name), values)
        Path(folder, "fit.R").write_text(PROGRAM)
        done = subprocess.run(["Rscript", "fit.R"], cwd=folder, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"R failed: {' '.join(done.stderr.split())}")
        return Prediction(*np.loadtxt(Path(folder, "found")).T)


if __name__ == "__main__":
    if not shutil.which("Rscript"):
        sys.exit("this needs R and its package tgp; on Debian, install r-cran-tgp")
    rows, agreed = [], True
    for name, (x, y, new, truth) in problems():
        ours, theirs = predict(sn.BayesianGPRegressor(random_state=0).fit(x, y), new), by_tgp(x, y, new)
        lengths = theirs.high - theirs.low
        gap = np.sqrt(np.mean(((ours.median - theirs.median) / lengths * 2 * special.ndtri(0.95)) ** 2))
        ratio = np.mean((ours.high - ours.low) / lengths)
        figures = {"gap of medians": gap, "ratio of intervals": ratio}
        figures |= {"RMSE": ours.scores(truth)["rmse"], "tgp's": theirs.scores(truth)["rmse"]}
        rows.append({"data": name} | {key: f"{value:.3f}" for key, value in figures.items()})
        agreed &= bool(gap <= 0.25 and abs(ratio - 1) <= 0.2)
    print(text_table({key: [row[key] for row in rows] for key in rows[0]}, left=("data",)))
    sys.exit(not agreed)
