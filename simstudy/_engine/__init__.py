"""From a `Study` to stored losses and risks. It knows no statistical model."""
