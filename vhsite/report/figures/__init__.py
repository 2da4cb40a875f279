"""Figures for a paper, as SVG and PDF."""
