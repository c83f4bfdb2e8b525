"""Bayesian inference.

`posterior` compares a finite network's posterior with its limit's. `regressors` are scikit-learn estimators, and `mcmc`
samples their parameters. `stable` only opens old pickles.
"""
