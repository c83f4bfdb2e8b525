"""A pickle names the module of each class in it. Those of release 0.1.0 name modules under this one."""

import sys
from importlib import import_module

_HOMES = {
    "diwp": "wishart.regressor",
    "law": "stable.law",
    "matern": "matern.bayesian",
    "process": "stable.process",
    "regressor": "stable.regressor",
    "shallow": "shallow.regressor",
}
for stored, home in _HOMES.items():
    sys.modules[f"{__name__}.{stored}"] = import_module(f"spherenets.bayes.regressors.{home}")
