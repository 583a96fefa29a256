"""Studies as users write them, and the rows that time them."""
