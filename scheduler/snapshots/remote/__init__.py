"""The programs that run on the login node, with only Python 3.6's own library.

They run in the C locale, where a file name is ASCII with a surrogate for each other byte.
"""
