"""Random networks. The interface, the laws and the domains are at the top, and each kind of network has a room.

`two_layer/` is on the sphere, `deep/` is fully connected, `features/` is known only through a user's draws, and
`torch/` is any PyTorch model. `sequential/` reads one plain module as a deep network. `trained/` is any of
them after gradient descent.
"""
