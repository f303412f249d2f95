"""The labelling page and the prediction server."""
