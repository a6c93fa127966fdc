"""One rule a file: plain torch functions that stand in for ops. See `workers.torch.catalogue`."""
