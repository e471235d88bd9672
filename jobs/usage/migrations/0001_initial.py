import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("active", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="SamplingStatus",
            fields=[
                ("cluster", models.CharField(max_length=50, primary_key=True, serialize=False)),
                ("began_at", models.FloatField(default=0)),
                ("free_at", models.FloatField(default=0)),
                ("reported_at", models.FloatField(default=0)),
                ("memory", models.JSONField(default=dict)),
                ("problem", models.TextField(default="")),
            ],
        ),
        migrations.CreateModel(
            name="History",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("kind", models.CharField(max_length=10)),
                ("start", models.FloatField()),
                ("end", models.FloatField()),
                ("data", models.BinaryField()),
                ("cluster", models.CharField(max_length=50)),
                ("shard", models.IntegerField()),
                ("step", models.IntegerField(default=0)),
            ],
            options={
                "indexes": [
                    models.Index(fields=["cluster", "kind", "shard", "end"], name="history_shard"),
                    models.Index(fields=["step", "end"], name="history_age"),
                ],
            },
        ),
        migrations.CreateModel(
            name="Round",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("kind", models.CharField(max_length=10)),
                ("start", models.FloatField()),
                ("end", models.FloatField()),
                ("data", models.BinaryField()),
                ("cluster", models.CharField(max_length=50)),
            ],
            options={
                "indexes": [models.Index(fields=["cluster", "kind", "end"], name="round_end")],
            },
        ),
        migrations.CreateModel(
            name="Curve",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("kind", models.CharField(max_length=10)),
                ("start", models.FloatField()),
                ("end", models.FloatField()),
                ("data", models.BinaryField()),
                ("cores", models.FloatField(null=True)),
                (
                    "entry",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="curves",
                        to="active.queueentry",
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["end"], name="curve_age")],
                "constraints": [
                    models.UniqueConstraint(fields=("entry", "kind"), name="one_curve_a_kind")
                ],
            },
        ),
    ]
