import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("composer", "0014_projects"),
    ]

    operations = [
        migrations.AddField(
            model_name="logrecord",
            name="is_kept_in_folder",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="run",
            name="note",
            field=models.TextField(db_default="", default=""),
        ),
        migrations.AddField(
            model_name="run",
            name="repeats",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="composer.run",
            ),
        ),
        migrations.AddField(
            model_name="run",
            name="script_copy",
            field=models.TextField(db_default="", default=""),
        ),
        migrations.CreateModel(
            name="CodeRecord",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("commit", models.CharField(default="", max_length=64)),
                ("has_changes", models.BooleanField(default=False)),
                ("snapshot", models.JSONField(null=True)),
                ("problem", models.TextField(default="")),
                ("software", models.JSONField(default=list)),
                ("form", models.JSONField(null=True)),
                (
                    "run",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="code_record",
                        to="composer.run",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="EndRecord",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("files", models.JSONField(default=list)),
                ("is_partial", models.BooleanField(default=False)),
                ("peak_memory_bytes", models.BigIntegerField(null=True)),
                ("recorded_at", models.DateTimeField(default=django.utils.timezone.now)),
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
        migrations.CreateModel(
            name="CodeContent",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("digest", models.CharField(max_length=64)),
                ("compressed", models.BinaryField()),
                (
                    "job",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="composer.job",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("job", "digest"), name="one_content_a_job")
                ],
            },
        ),
    ]
