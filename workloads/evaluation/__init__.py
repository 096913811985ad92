"""What is done with a model besides training it: profiling, extra metrics and prediction."""
