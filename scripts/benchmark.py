"""Print each speed target's ratio from one run. Name sections to run only those: scripts/benchmark.py evaluate"""

import sys

from benchmarks.brackets import data_sets, digits, flow, laws, suprema, tightness
from benchmarks.estimates import estimates
from benchmarks.jobs import rates, stable, studies
from benchmarks.limits import network_kernels
from benchmarks.loops import deep, evaluate, kernels, plumbing, targets, transport
from benchmarks.models import models
from benchmarks.reading import tables
from benchmarks.releases import release
from benchmarks.training import trained_brackets, training
from benchmarks.widths import proved, relu_rate, sup_widths

SECTIONS = {
    section.__name__: section
    for section in (
        rates,
        evaluate,
        kernels,
        network_kernels,
        targets,
        transport,
        deep,
        digits,
        estimates,
        data_sets,
        laws,
        models,
        stable,
        flow,
        tightness,
        relu_rate,
        proved,
        sup_widths,
        suprema,
        training,
        trained_brackets,
        release,
        studies,
        tables,
        plumbing,
    )
}

if __name__ == "__main__":
    for section in sys.argv[1:] or SECTIONS:
        SECTIONS[section]()
