from fleet.core import Grade, Metrics, Modality

__all__ = ["Grade", "Metrics", "Modality"]
