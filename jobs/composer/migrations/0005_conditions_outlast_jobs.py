from typing import Any

from django.db import migrations, models


def name_earlier_jobs(apps: Any, schema_editor: Any) -> None:
    conditions = apps.get_model("composer", "Prerequisite").objects
    for condition in conditions.select_related("earlier_job", "earlier_entry"):
        name = (condition.earlier_job or condition.earlier_entry).name
        conditions.filter(pk=condition.pk).update(earlier_name=name)


class Migration(migrations.Migration):
    dependencies = [
        ("active", "0001_initial"),
        ("composer", "0004_ondemand_records"),
    ]

    operations = [
        migrations.AddField(
            model_name="prerequisite",
            name="earlier_name",
            field=models.TextField(default=""),
        ),
        migrations.AlterField(
            model_name="prerequisite",
            name="earlier_entry",
            field=models.ForeignKey(
                null=True, on_delete=models.SET_NULL, related_name="+", to="active.queueentry"
            ),
        ),
        migrations.AlterField(
            model_name="prerequisite",
            name="earlier_job",
            field=models.ForeignKey(
                null=True, on_delete=models.SET_NULL, related_name="+", to="composer.job"
            ),
        ),
        migrations.RunPython(name_earlier_jobs, migrations.RunPython.noop),
    ]
