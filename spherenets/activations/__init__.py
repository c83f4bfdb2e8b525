"""Functions of one variable. `Activation` joins four rooms.

`formulas` reads a name, a text or a SymPy expression. `callables` traces a Python function, or takes what its user
declares. `facts` establishes what the bounds must know. `expansions` has the Hermite series and Gaussian quadrature.
"""
