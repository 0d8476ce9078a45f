"""A CSI driver and the snapshot controller, as stand-ins or as the real programs, behind one interface."""
