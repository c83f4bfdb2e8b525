"""The width that each of five PyTorch models needs, on four digits: study_architectures.py FIGURE.png"""

import sys

from papers import models
from sklearn.datasets import load_digits

import spherenets as sn

BUILDS = (models.plain, models.normalised, models.dropping, models.residual, models.convolutional)

if __name__ == "__main__":
    digits, rates = load_digits().data[:4] / 16, {}
    for build in BUILDS:
        found = sn.width_needed(sn.TorchNetwork(models.with_he_weights(build), 32), digits, error=0.05, rng=0)
        print(found, flush=True)
        rates[build.__name__] = found.rates
    sn.compare(rates).figure().savefig(sys.argv[1], dpi=130)
