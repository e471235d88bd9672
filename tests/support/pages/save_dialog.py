"""The dialog of Save as Template, without a browser."""

import re


def posted_by(dialog, tick=(), untick=()):
    """What a browser posts of the files once the rows with those names have been clicked."""
    form = dict(re.findall(r'name="(shown|boxes)" value="([^"]*)"', dialog.text))
    rows = re.findall(r'name="keep" value="([^"]*)"\s*(checked)?>\s*<span>\s*(.*)', dialog.text)
    assert {*tick, *untick} <= {name for _, _, name in rows}
    keep = [key for key, checked, name in rows if name in tick or (checked and name not in untick)]
    return form | {"keep": keep}
