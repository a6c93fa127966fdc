"""Set a quantized or float16 model beside the float one that the script made it from."""
