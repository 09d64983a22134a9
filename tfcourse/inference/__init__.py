"""Running a trained decoder: the KV cache, sampling, generation and the fast step."""
