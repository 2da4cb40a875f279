"""The run format: typed records, atomic writes and seals."""
