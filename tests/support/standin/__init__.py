"""A loopback stand-in for model providers, which the real SDKs and the Agent SDK's CLI talk to.

with StandIn(lambda seen: "Hello") as server:
    server.inject("429", "drop")
    Models({"agent": server.profile()}, MemoryMeter()).call(...)   # with `server.environment()` set
    assert server.requests[-1].images[0].size == (800, 600)
"""

from tests.support.standin.answers import Answer, script
from tests.support.standin.reading import Seen, SeenImage
from tests.support.standin.server import FAULTS, KEY, WAYS, StandIn

__all__ = ["FAULTS", "KEY", "WAYS", "Answer", "Seen", "SeenImage", "StandIn", "script"]
