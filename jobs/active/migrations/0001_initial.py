import django.core.serializers.json
import django.db.models.deletion
import django.db.models.functions.comparison
import django.db.models.manager
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="QueueEntry",
            fields=[
                ("key", models.BigAutoField(primary_key=True, serialize=False)),
                ("cluster", models.CharField(max_length=50)),
                ("scheduler_id", models.TextField()),
                ("submission_id", models.TextField()),
                ("is_range", models.BooleanField()),
                ("task_count", models.BigIntegerField()),
                ("batch_size", models.BigIntegerField(null=True)),
                ("name", models.TextField()),
                ("user", models.TextField()),
                ("group", models.TextField()),
                ("account", models.TextField()),
                ("queue", models.TextField()),
                ("qos", models.TextField()),
                ("state", models.CharField(max_length=20)),
                ("native_state", models.TextField()),
                ("reason", models.TextField()),
                ("cause", models.CharField(max_length=20)),
                ("exit_code", models.IntegerField(null=True)),
                ("signal", models.IntegerField(null=True)),
                ("restarts", models.IntegerField()),
                ("nodes", models.TextField()),
                ("node_count", models.BigIntegerField(null=True)),
                ("cpus", models.BigIntegerField(null=True)),
                ("memory_bytes", models.BigIntegerField(null=True)),
                ("gpus", models.BigIntegerField(null=True)),
                ("time_limit_seconds", models.BigIntegerField(null=True)),
                ("submitted_at", models.DateTimeField(null=True)),
                ("started_at", models.DateTimeField(null=True)),
                ("ended_at", models.DateTimeField(null=True)),
                ("directory", models.TextField()),
                ("site", models.TextField()),
                ("facts", models.JSONField(default=list)),
                ("is_batch", models.BooleanField(default=False)),
                ("task_counts", models.JSONField(default=dict)),
                ("task_states", models.TextField(default="")),
                ("is_active", models.BooleanField()),
                ("number", models.BigIntegerField()),
                ("task_number", models.BigIntegerField()),
                ("search_text", models.TextField()),
                ("slot", models.TextField()),
                ("digest", models.CharField(max_length=32)),
                ("is_listed", models.BooleanField()),
                ("changed_at", models.DateTimeField()),
                ("recheck_at", models.DateTimeField(null=True)),
                ("missing_since", models.DateTimeField(null=True)),
                ("was_stopped", models.BooleanField(default=False)),
                (
                    "batch",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="tasks",
                        to="active.queueentry",
                    ),
                ),
            ],
            managers=[
                ("with_batches", django.db.models.manager.Manager()),
            ],
        ),
        migrations.CreateModel(
            name="Inquiry",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("topic", models.CharField(max_length=20)),
                ("asked_at", models.DateTimeField()),
                ("is_pending", models.BooleanField(default=False)),
                ("answered_at", models.DateTimeField(null=True)),
                (
                    "answer",
                    models.JSONField(
                        encoder=django.core.serializers.json.DjangoJSONEncoder, null=True
                    ),
                ),
                ("problem", models.TextField(default="")),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "entry",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="active.queueentry",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Action",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("kind", models.CharField(max_length=20)),
                ("cluster", models.CharField(max_length=50)),
                ("scheduler_id", models.TextField()),
                ("requested_at", models.DateTimeField(auto_now_add=True)),
                ("claimed_at", models.DateTimeField(null=True)),
                ("status", models.CharField(db_index=True, default="pending", max_length=20)),
                ("problem", models.TextField(default="")),
                (
                    "requested_by",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "entry",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="actions",
                        to="active.queueentry",
                    ),
                ),
            ],
        ),
        migrations.AddIndex(
            model_name="queueentry",
            index=models.Index(fields=["cluster", "slot"], name="entry_slot"),
        ),
        migrations.AddIndex(
            model_name="queueentry",
            index=models.Index(fields=["cluster", "submission_id"], name="entry_submission"),
        ),
        migrations.AddIndex(
            model_name="queueentry",
            index=models.Index(
                fields=["cluster", "is_active", "user", "state"], name="entry_owner"
            ),
        ),
        migrations.AddIndex(
            model_name="queueentry",
            index=models.Index(
                fields=["is_active", "number", "task_number", "key"], name="entry_number"
            ),
        ),
        migrations.AddIndex(
            model_name="queueentry",
            index=models.Index(
                models.F("is_active"),
                django.db.models.functions.comparison.Coalesce("ended_at", "changed_at"),
                models.F("key"),
                name="entry_ended",
            ),
        ),
        migrations.AddIndex(
            model_name="queueentry",
            index=models.Index(
                condition=models.Q(("recheck_at__isnull", False)),
                fields=["recheck_at"],
                name="entry_recheck",
            ),
        ),
        migrations.AddIndex(
            model_name="queueentry",
            index=models.Index(
                condition=models.Q(("digest", ""), ("is_batch", True)),
                fields=["cluster"],
                name="entry_stale_batch",
            ),
        ),
        migrations.AddConstraint(
            model_name="queueentry",
            constraint=models.UniqueConstraint(
                condition=models.Q(("is_listed", True)),
                fields=("cluster", "slot"),
                name="entry_listed",
            ),
        ),
        migrations.AddConstraint(
            model_name="inquiry",
            constraint=models.UniqueConstraint(
                fields=("user", "entry", "topic"), name="one_inquiry"
            ),
        ),
    ]
