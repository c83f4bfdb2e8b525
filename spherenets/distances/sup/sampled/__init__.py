"""Statistical bounds on WF_inf: `flow` and `velocity` from above, `suprema` and `flat` from below, and `spectra`."""
