"""The HTTP server through which agents reach the policy, and what it records of their calls."""
