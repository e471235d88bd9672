"""The file agent, a program that lists, copies and changes files where they are.

`remote/` is the program. It is sent to the login node with each request, and `client` talks to it.
"""
