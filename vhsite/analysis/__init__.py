"""Tables and statistics computed from stored records."""
