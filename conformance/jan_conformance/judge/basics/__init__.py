"""The smallest stories of the things that other cases take for granted.

When a step of a case fails, the basics behind that step are tried by themselves on a fresh process. If one is broken,
its rule fails and the case is blocked. If none is, the failure is the case's own. Each basic also runs as a case.
"""

from jan_conformance.judge.basics import features, rpc, stream
from jan_conformance.judge.basics.registry import BASICS, Basic

__all__ = ["BASICS", "Basic", "features", "rpc", "stream"]
