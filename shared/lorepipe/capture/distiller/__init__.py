"""The distiller: word rules that draft records without a model."""
