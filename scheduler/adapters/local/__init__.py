from scheduler.adapters.local.adapter import LocalAdapter

__all__ = ["LocalAdapter"]
