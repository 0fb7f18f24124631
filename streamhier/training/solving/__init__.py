"""Step 3 of training: solve the tasks, and commit their weights as segments."""
