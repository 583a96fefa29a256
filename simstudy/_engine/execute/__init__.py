"""One replicate, from theta to its losses."""
