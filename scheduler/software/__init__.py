"""Finds the software that a user can run on a cluster. Every command runs as that user.

- `modules` lists the modules of Lmod or Environment Modules.
- `module_trial` asks the module system which of a script's modules it would not find.
- `environments` finds conda environments, virtualenvs, Apptainer images and the programs on PATH.
"""
