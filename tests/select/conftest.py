from dataset.conftest import shelf

__all__ = ["shelf"]
