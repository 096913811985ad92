"""Imported last by the fork server, so that each attempt inherits this work and need not repeat it."""

import gc

gc.freeze()  # the collector would otherwise walk, and so copy, every preloaded object in each child
