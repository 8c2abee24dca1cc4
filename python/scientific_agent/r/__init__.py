"""R, as a process that a kernel or a step starts within its own sandbox."""
