from isthmus.engine import SCALES, TUNES, Model, default_model, load_model, shipped_models, shipped_name

__all__ = ["SCALES", "TUNES", "Model", "default_model", "load_model", "shipped_models", "shipped_name"]
