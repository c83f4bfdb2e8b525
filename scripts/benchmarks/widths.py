"""How the deterministic sides behave over every width."""

import numpy as np

import spherenets as sn

_POWERS = (8, 12, 16, 20, 30, 40)


def relu_rate() -> None:
    """The least lower side and the greatest upper side, times k^(3/4), over 100 widths from 256 to 2^40."""
    widths = np.round(np.geomspace(256, 2**40, 100)).astype(int).tolist()
    for readout in ("signs", "gaussian"):
        brackets = [sn.wf2(sn.Network("relu", 3, k, readout), effort=0) for k in widths]
        lower, upper = np.array([(b.lower, b.upper) for b in brackets]).T * np.array(widths) ** 0.75
        print(f"{readout}: {lower.min():.4f} .. {upper.max():.3f}, upper / lower at most {(upper / lower).max():.1f}")


def proved() -> None:
    """How many times looser each proved side is than the computed one, at n = 3 with signs."""
    for name in ("t^2", "relu", "tanh", "erf", "gelu"):
        own, plain = (sn.rates(name, 3, [2**12, 2**20, 2**40], proved=x).brackets.values() for x in (True, False))
        ratios = (f"{b.lower / a.lower:.2g}, {a.upper / b.upper:.3g}" for a, b in zip(own, plain, strict=True))
        print(name, *ratios, sep=" | ")


def sup_widths() -> None:
    """The upper side of WF_inf over that of WF_2, with signs, and then its value at the last width."""
    for name in ("relu", "tanh", "gelu"):
        for dim in (2, 3, 5):
            networks = [sn.Network(name, dim, 2**power) for power in _POWERS]
            uppers = np.array([(sn.wf_inf(network).upper, sn.wf2(network).upper) for network in networks])
            print(name, dim, *(f"{x:.0f}" for x in uppers[:, 0] / uppers[:, 1]), f"{uppers[-1, 0]:.1e}", sep=" | ")
