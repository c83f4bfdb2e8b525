"""The bound by local velocities: the `family` of functions of a neuron's amplitude, their `costs`, and the `bound`."""
