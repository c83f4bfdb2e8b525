"""Any PyTorch model as a random network. Only `network` and `files` may be imported without PyTorch.

`building` draws fresh modules under a seed, `initial` reads the laws of their parameters, and `running` applies them.
From the exported `graph` come the kernels' `rules/`, the last linear layer in `head`, and the `tails/`. `views` puts
these together into what the distances see. `training` runs gradient descent on fresh modules.
"""
