"""Step 2 of training: cut the forest into tasks and jobs that fit the memory limit."""
