"""The pages, dialogs and fragments of My Jobs.

Their templates are in `templates/composer/`, in a folder with the name of the module or package.
"""
