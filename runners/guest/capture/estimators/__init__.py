"""Set what skl2onnx makes of an estimator beside the estimator, in the process that holds it."""
