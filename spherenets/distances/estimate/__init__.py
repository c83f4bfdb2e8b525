"""One number for a distance at points: its leading term in 1 / width. It is an estimate, and never a bound.

`sources.py` and `layers.py` draw the output's covariance, `terms.py` turns pairs of draws into norms of cumulants,
`expansion.py` sums those at any width, and `result.py` holds the answer.
"""
