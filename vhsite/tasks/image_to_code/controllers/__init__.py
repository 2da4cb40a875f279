"""The controllers of this task: baselines, the PDF pipeline and imports."""
