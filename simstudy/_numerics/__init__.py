"""What the families of built-ins share."""
