"""Converts a PDF page to HTML in six stored steps."""

from vhsite.tasks.image_to_code.controllers.pdf_pipeline.steps import PdfPipeline

__all__ = ["PdfPipeline"]
