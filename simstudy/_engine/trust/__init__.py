"""Whether results can be trusted: what their functions read, and whether they repeat."""
