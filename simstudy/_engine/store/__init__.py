"""`results.sqlite`: each replicate's estimate and losses, under keys that say what made them."""

STORE_NAME = "results.sqlite"
