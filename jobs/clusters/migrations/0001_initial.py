import django.core.serializers.json
import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="ClusterStatus",
            fields=[
                ("cluster", models.CharField(max_length=50, primary_key=True, serialize=False)),
                ("polled_at", models.DateTimeField(null=True)),
                ("attempted_at", models.DateTimeField(null=True)),
                ("poll_duration", models.FloatField(default=0)),
                ("problem", models.TextField(default="")),
                ("failures", models.BigIntegerField(default=0)),
                ("unreadable", models.IntegerField(default=0)),
                ("turn_expires_at", models.DateTimeField(null=True)),
                ("acted_at", models.DateTimeField(null=True)),
                ("watched_at", models.DateTimeField(null=True)),
                ("inventory_at", models.DateTimeField(null=True)),
                ("queues", models.JSONField(default=list)),
                ("choices", models.JSONField(default=dict)),
                (
                    "outlook",
                    models.JSONField(
                        encoder=django.core.serializers.json.DjangoJSONEncoder, null=True
                    ),
                ),
                ("outlook_at", models.DateTimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="SavedCluster",
            fields=[
                ("id", models.CharField(max_length=50, primary_key=True, serialize=False)),
                ("title", models.CharField(max_length=100)),
                ("host", models.CharField(max_length=255)),
                ("port", models.IntegerField(null=True)),
                ("scheduler", models.CharField(default="", max_length=20)),
                ("bin", models.TextField(default="")),
                ("jobs_dir", models.TextField(default="~/jobdeck")),
                ("is_removed", models.BooleanField(default=False)),
            ],
        ),
        migrations.CreateModel(
            name="Node",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("cluster", models.CharField(max_length=50)),
                ("name", models.TextField()),
                ("state", models.CharField(max_length=20)),
                ("reason", models.TextField()),
                ("queues", models.JSONField()),
                ("features", models.JSONField(default=list)),
                ("cpus", models.IntegerField()),
                ("cpus_allocated", models.IntegerField()),
                ("memory_bytes", models.BigIntegerField(null=True)),
                ("memory_allocated_bytes", models.BigIntegerField(null=True)),
                ("gpus", models.IntegerField()),
                ("gpus_allocated", models.IntegerField()),
                ("load", models.FloatField(null=True)),
                ("memory_used_bytes", models.BigIntegerField(null=True)),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("cluster", "name"), name="one_node_a_name")
                ],
            },
        ),
        migrations.CreateModel(
            name="Identity",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("cluster", models.CharField(max_length=50)),
                ("name", models.TextField(default="")),
                ("groups", models.JSONField(default=list)),
                ("accounts", models.JSONField(default=list)),
                ("checked_at", models.DateTimeField(null=True)),
                ("attempted_at", models.DateTimeField(null=True)),
                ("accounts_at", models.DateTimeField(null=True)),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="identities",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("user", "cluster"), name="one_identity")
                ],
            },
        ),
    ]
