"""Fitting a finished model's probabilities and thresholds anew, on the user's own labelled documents."""
