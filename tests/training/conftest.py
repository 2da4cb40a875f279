from tests.support.standin.fixtures import standin

__all__ = ["standin"]
