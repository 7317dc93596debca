"""One scripted turn, with its replies written in each legal way."""
