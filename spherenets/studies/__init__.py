"""What is built from many brackets or fits.

`sweeps/` follows a bracket over widths, `runs/` computes plans that resume, `regression/` scores regressors, and
`figures/` draws. `functional` samples paths along a curve, and `picture` sets one network beside its Gaussian twin.
`certified` runs the proof of an exponent, and `notation` writes widths and formulas.
"""
