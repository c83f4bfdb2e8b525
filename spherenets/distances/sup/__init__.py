"""Bounds on WF_inf. The deterministic ones are here, above `tails/`, and the statistical ones in `sampled/`."""
