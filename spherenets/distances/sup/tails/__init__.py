"""The cost of the degrees that stay uncoupled: the `cuts`, what they leave of a neuron, and its supremum on `nets`."""
