"""What the tests need built or fetched: the C checks, the weights, the reference environment."""
