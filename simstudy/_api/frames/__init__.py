"""Analyses of a DataFrame of results, whoever simulated them."""
