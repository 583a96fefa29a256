"""Declarations, errors, and the records between the stages."""
