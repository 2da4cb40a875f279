"""Takes a picture apart into panels, paragraphs and figures, and writes them as HTML."""
