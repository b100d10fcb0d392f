from tests.router.conftest import rig

__all__ = ["rig"]
