"""Code that works out facts about a script for the rules to test. It reports no findings.

- `shell_parser` parses a shell script.
- `required_files` follows the parsed script to list the programs and files that it needs.
- `known_programs` says what common programs do with their arguments.
- `requested_resources` works out the cores, memory and nodes that a job asks for.
- `script_outline` reduces a script to the lines that its scheduler reads.
"""
