"""Mamba's selective scan as one registered operator with several back ends."""

from workloads.ugi.scan.backends import backend_in_use
from workloads.ugi.scan.operands import STATES
from workloads.ugi.scan.operator import selective_scan

__all__ = ["STATES", "backend_in_use", "selective_scan"]
