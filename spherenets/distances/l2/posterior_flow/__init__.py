"""The posterior flow, a Monte Carlo upper bound on WF_2 for sign networks. docs/theory/posterior-flow.md proves it."""
