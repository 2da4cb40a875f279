"""The small records that templates are given, and the words and figures that many pages share."""
