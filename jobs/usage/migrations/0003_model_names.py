"""Renames models. Each is first pinned to the table that it has, so no table changes."""

from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("usage", "0002_leases")]

    operations = [
        migrations.AlterModelTable("Round", "usage_round"),
        migrations.RenameModel("Round", "SampleRound"),
        migrations.AlterModelTable("History", "usage_history"),
        migrations.RenameModel("History", "ClusterSeries"),
        migrations.AlterModelTable("Curve", "usage_curve"),
        migrations.RenameModel("Curve", "JobSeries"),
    ]
