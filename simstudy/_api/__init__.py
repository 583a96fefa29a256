"""What Python users call: it runs the stages in order, and opens their results."""
