"""The array: where its hydrophones are, what its channels mean, and the beams formed from them."""
