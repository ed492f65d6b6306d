"""`make gpu-check`: how fast every paradigm trains and predicts on one GPU."""
