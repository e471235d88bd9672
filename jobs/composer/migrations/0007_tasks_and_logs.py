import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("composer", "0006_typed_values")]

    operations = [
        migrations.RenameModel("Sweep", "RunValues"),
        migrations.AddField("runvalues", "shared", models.JSONField(default=list)),
        migrations.AddField("job", "is_named", models.BooleanField(default=False)),
        migrations.AddField("job", "tasks_state", models.CharField(default="", max_length=20)),
        migrations.AddField("job", "task_counts", models.JSONField(default=dict)),
        migrations.AddField("run", "is_named", models.BooleanField(default=False)),
        migrations.AddField("run", "rerun_values", models.JSONField(null=True)),
        migrations.AddField("run", "task_outcomes", models.JSONField(null=True)),
        migrations.AddField(
            "run",
            "dependencies_checked_at",
            models.DateTimeField(default=django.utils.timezone.now),
        ),
        migrations.AddField(
            "run",
            "previous_part",
            models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="composer.run",
            ),
        ),
        migrations.CreateModel(
            name="LogRecord",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("appends", models.BooleanField(default=False)),
                ("before", models.JSONField(null=True)),
                ("after", models.JSONField(null=True)),
                (
                    "run",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="composer.run",
                    ),
                ),
            ],
        ),
    ]
