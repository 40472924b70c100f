"""The search policy: an immutable state, one module for each stage, and the scheduler that chooses among them."""
