"""The result of a fit: thin classes whose methods delegate to the layers below."""
