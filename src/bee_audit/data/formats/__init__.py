"""One adapter per input format. Each returns `Table` objects."""
