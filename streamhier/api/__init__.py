"""The doors to the workflows: each checks the limit and compiles kernels before it imports the heavy code."""
