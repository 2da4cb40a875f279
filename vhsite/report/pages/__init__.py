"""One module for each kind of page: it turns records into small view objects, and hands them to a template."""
