"""Imported last by the fork server, so that no child's garbage collector touches the shared pages."""

import gc

gc.freeze()
