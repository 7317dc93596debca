"""`Rpc`, `Session`, `Turn` and `Run`: the vocabulary that cases are written in."""
