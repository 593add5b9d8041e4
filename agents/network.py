"""The policy/value net in torch. Unlike the rest of `gobblers.agents`, this module loads it."""

from gobblers.agents._nets import Net

__all__ = ["Net"]
