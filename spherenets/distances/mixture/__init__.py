"""Monte Carlo bounds for any network that is Gaussian given its hidden layers."""
