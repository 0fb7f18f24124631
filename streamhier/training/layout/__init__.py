"""Step 1 of training: choose the forest that the classifiers sit on."""
