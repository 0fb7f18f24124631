"""Step 4 of training: fit the evidence and the decision rule, and commit the model."""
