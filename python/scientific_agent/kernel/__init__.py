"""The Python side of a kernel.

A cell shares this process and could change anything in it. So no limit is enforced here: the supervisor keeps the
time, and bounds all that it is told. The bounds here only keep an honest report within the supervisor's.
"""
