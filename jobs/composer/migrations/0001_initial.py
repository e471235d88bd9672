import uuid

import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("active", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Job",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=200)),
                ("cluster", models.CharField(max_length=50)),
                ("directory", models.TextField()),
                ("script", models.TextField()),
                ("option_values", models.JSONField(default=dict)),
                ("token", models.UUIDField(default=uuid.uuid4)),
                ("problem", models.TextField(default="")),
                ("deletion", models.CharField(default="", max_length=10)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("used_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("updated_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "owner",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="jobs",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="MadeDirectory",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("cluster", models.CharField(max_length=50)),
                ("path", models.TextField()),
                (
                    "job",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="made_directories",
                        to="composer.job",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Run",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=200)),
                ("cluster", models.CharField(max_length=50)),
                ("directory", models.TextField()),
                ("script", models.TextField()),
                ("option_values", models.JSONField(default=dict)),
                ("number", models.IntegerField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("token", models.UUIDField(default=uuid.uuid4)),
                ("claimable_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("attempted_at", models.DateTimeField(null=True)),
                ("lost_at", models.DateTimeField(null=True)),
                ("account_name", models.TextField(default="")),
                ("script_text", models.TextField(default="")),
                ("command", models.TextField(default="")),
                ("notice", models.TextField(default="")),
                ("scheduler_id", models.TextField(default="")),
                ("log_pattern_values", models.JSONField(default=list)),
                ("entry_key", models.BigIntegerField(null=True)),
                ("state", models.CharField(default="submitting", max_length=20)),
                ("reason", models.TextField(default="")),
                ("cause", models.CharField(default="", max_length=20)),
                ("exit_code", models.IntegerField(null=True)),
                ("signal", models.IntegerField(null=True)),
                ("restarts", models.IntegerField(default=0)),
                ("nodes", models.TextField(default="")),
                ("time_limit_seconds", models.BigIntegerField(null=True)),
                ("started_at", models.DateTimeField(null=True)),
                ("ended_at", models.DateTimeField(null=True)),
                ("task_counts", models.JSONField(default=dict)),
                ("stop_requested_at", models.DateTimeField(null=True)),
                (
                    "job",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="runs",
                        to="composer.job",
                    ),
                ),
                (
                    "stop_action",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="active.action",
                    ),
                ),
            ],
            options={
                "ordering": ["number"],
            },
        ),
        migrations.AddField(
            model_name="job",
            name="current_run",
            field=models.OneToOneField(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="composer.run",
            ),
        ),
        migrations.CreateModel(
            name="RunEvent",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                ("state", models.CharField(default="", max_length=20)),
                ("text", models.TextField()),
                (
                    "run",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="events",
                        to="composer.run",
                    ),
                ),
            ],
            options={
                "ordering": ["pk"],
            },
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["state", "cluster"], name="run_state"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["cluster", "scheduler_id"], name="run_id"),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.UniqueConstraint(fields=("job", "number"), name="one_run_a_number"),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(fields=["owner", "-used_at"], name="job_recent"),
        ),
    ]
