"""Under NUMBA_DISABLE_JIT=1 the loops run as Python, and give what they give compiled."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

import spherenets as sn
from spherenets._support.normals import normals
from spherenets.activations.formulas._scalar import exp


def results():
    """From the loops that set the vector width, let integers wrap round, or move bits into an exponent."""
    generator = np.random.Generator(np.random.SFC64(0))
    weights, readout = normals(generator, 1, 5, 2), normals(generator, 1, 5000)[:, -5:]
    network = sn.Network("relu", 3, 8)
    return [
        *sn.evaluate("sqrt(abs(t)) + tanh(t)", weights, readout, np.eye(2)).ravel(),
        sn.sampled_wf_inf(network, samples=10, points=12, rng=0).value,
        exp(-1.5),
    ]


def test_the_loops_give_the_same_results_as_python():
    command = [sys.executable, "-W", "error::RuntimeWarning", __file__]
    done = subprocess.run(command, env=os.environ | {"NUMBA_DISABLE_JIT": "1"}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == pytest.approx(results(), rel=1e-12)


if __name__ == "__main__":
    print(json.dumps(results()))
