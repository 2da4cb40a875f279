"""The Gate Score: binding, the visual probes, the formula and the evaluator."""
