"""What is wanted: pure functions of what is stored."""
