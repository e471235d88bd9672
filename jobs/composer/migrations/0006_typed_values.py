import re
from typing import Any

from django.db import migrations


def keep_meanings(apps: Any, schema_editor: Any) -> None:
    """Write stored values so that they mean what they did when they were typed.

    100,200,300 was a list without question, and spaces around a line of text were dropped.
    """
    for form in apps.get_model("composer", "JobForm").objects.iterator():
        typed = dict(form.typed)
        for name, keys in form.declared:
            text = typed.get(name, "")
            if keys["type"] in ("number", "integer") and re.search("[0-9]{3}", text):
                typed[name] = re.sub(r"(?<=[0-9])(?:,|[^\S\r\n]+)(?=[0-9])", ", ", text)
            elif keys["type"] == "text" and text:
                typed[name] = "\n".join(filter(None, map(str.strip, re.split("[\r\n]", text))))
        if typed != form.typed:
            form.typed = typed
            form.save(update_fields=["typed"])


class Migration(migrations.Migration):
    dependencies = [("composer", "0005_conditions_outlast_jobs")]

    operations = [migrations.RunPython(keep_meanings, migrations.RunPython.noop)]
