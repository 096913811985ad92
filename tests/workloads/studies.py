"""The built-in studies by name. Report tests import this, so it must not load torch."""

from workloads.gan.workload import GAN
from workloads.ugi.workload import UGI

WORKLOADS = {"gan": GAN, "ugi": UGI}
