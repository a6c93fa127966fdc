"""Values and graphs, in forms that the host and the guest both read."""
