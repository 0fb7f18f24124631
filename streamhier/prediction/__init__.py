"""The workflow that gives documents their labels."""
