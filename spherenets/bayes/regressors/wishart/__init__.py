"""The deep inverse Wishart process, fitted variationally in PyTorch."""
