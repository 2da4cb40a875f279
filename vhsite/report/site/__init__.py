"""The site's folder, and the means of writing pages into it."""
