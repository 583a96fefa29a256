"""How often verdicts are right, on cases whose rates are known."""
