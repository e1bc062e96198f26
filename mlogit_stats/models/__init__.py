"""The model classes: where statsmodels' interface meets the layers below."""
