"""Users' code: loading it, noticing when it changes, and carrying it to the workers."""
