"""The benchmarks of the BEE paper, on a copy that the user supplies."""
