"""Takes each planned cell through its epochs."""
