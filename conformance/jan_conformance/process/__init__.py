"""All that knows the operating system: the child process, its supervisor, the sandbox and orphans."""
