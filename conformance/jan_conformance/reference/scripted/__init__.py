"""The reference runtime as a client's counterpart: it asks a scripted model, logs its pipes, and can be altered.

It is started as `python -I -S __main__.py FOLDER JAN_ARGUMENTS...`. `FOLDER/settings.json` holds:

- `model_url`: the scripted model, which serves every model name;
- `env`: the whole environment, so that nothing of the user's is read or written;
- `changes`: names of functions in `reading`, `conversation` and `endings`, applied from outside as faults are;
- `driver_stdout`: the file that a scenario's driver prints to, or null.

Each process writes one file in `FOLDER/logs`; `wire` has its format.
"""
