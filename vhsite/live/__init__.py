"""The live view: start a run from the browser and watch it. Nothing here is part of the published site."""
