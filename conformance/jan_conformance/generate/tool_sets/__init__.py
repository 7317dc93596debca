"""Sets of host-tool declarations, valid or with one flaw, on both transports."""
