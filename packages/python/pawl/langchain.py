"""Puts a LangChain agent's tools behind Pawl.

agent = create_agent(model, tools, middleware=[PawlMiddleware(pawl)], checkpointer=saver)
"""

from __future__ import annotations

from typing import Any

from langchain.agents.middleware import AgentMiddleware

from .langgraph import PawlGuard

__all__ = ["PawlMiddleware"]


class PawlMiddleware(PawlGuard, AgentMiddleware[Any, Any]):  # type: ignore[misc,unused-ignore]
    """A `PawlGuard` for `create_agent`. Put it last, so that no other middleware changes a call that it has granted."""
