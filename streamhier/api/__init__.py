"""One function for each workflow. Each checks the limit and compiles kernels before it imports the heavy code."""
