"""From results to files and the terminal. It computes nothing."""
