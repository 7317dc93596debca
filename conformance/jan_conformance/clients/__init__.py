"""The other end of the pipe: scenarios for a client, and the recorder behind `tap`."""
