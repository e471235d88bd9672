import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

import jobs.terminal.models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Terminal",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("cluster", models.CharField(max_length=50)),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("login", "Login"),
                            ("job", "Job"),
                            ("top", "Top"),
                            ("interactive", "Interactive"),
                        ],
                        max_length=20,
                    ),
                ),
                ("name", models.CharField(default="", max_length=60)),
                ("node", models.TextField()),
                ("key", models.CharField(default=jobs.terminal.models.new_key, max_length=24)),
                ("entry_key", models.BigIntegerField(null=True)),
                ("program", models.TextField(default="")),
                ("directory", models.TextField(default="")),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("is_started", models.BooleanField(default=False)),
                ("checked_at", models.DateTimeField(null=True)),
                ("ended_at", models.DateTimeField(null=True)),
                ("end_reason", models.TextField(default="")),
                ("exit_code", models.IntegerField(null=True)),
                ("closed_at", models.DateTimeField(null=True)),
                (
                    "owner",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="terminals",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "ordering": ["pk"],
            },
        ),
    ]
