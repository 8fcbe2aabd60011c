"""Zstandard, which is in the standard library from Python 3.14 and in a backport before."""

import sys

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

__all__ = ["zstd"]
