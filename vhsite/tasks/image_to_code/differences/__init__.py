"""What an agent is told of the comparison, by the gate and by `diff`."""
