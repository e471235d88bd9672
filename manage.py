#!/usr/bin/env python3
"""Django's command line, with Jobdeck's settings."""

import sys

from portal.startup import manage

if __name__ == "__main__":
    manage(sys.argv)
