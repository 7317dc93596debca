"""Generated input.

Each property has a folder. Its `strategy` draws examples, which are plain JSON; its `oracle` says what a correct Jan
does with one, from the example alone and with no I/O; its `check` tries one on the binary. `engine` runs many, and
shrinks, confirms and blames those that fail.
"""
