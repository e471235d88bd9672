"""One module for each command.

A command imports the rest of Jobdeck inside its function, because Django reads its settings on
import, and the command's options must become settings first.
"""
