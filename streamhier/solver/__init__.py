"""Learners: each fits a group of sibling edges on blocks of rows."""
