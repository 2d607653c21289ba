"""What every tool shares: arguments, streams and the one error boundary."""
