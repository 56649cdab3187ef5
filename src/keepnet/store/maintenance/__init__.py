"""Setting a store up, and verifying, pruning, compacting and copying it."""
