"""What fetching from any network needs: waits, retries, a shared circuit breaker and checkpoints."""
