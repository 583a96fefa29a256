"""Declarations, errors, and the records between the stages."""

# Every process that computes has this, so that a set of words has one order in all.
HASH_SEED = {"PYTHONHASHSEED": "0"}
