"""Renames models. Each is first pinned to the table that it has, so no table changes."""

from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("active", "0004_leases")]

    operations = [
        migrations.AlterModelTable("Census", "active_census"),
        migrations.RenameModel("Census", "EntryCount"),
        migrations.AlterModelTable("Recount", "active_recount"),
        migrations.RenameModel("Recount", "StaleCountBlock"),
        migrations.AlterModelTable("Inquiry", "active_inquiry"),
        migrations.RenameModel("Inquiry", "ClusterQuery"),
        migrations.AlterModelTable("Link", "active_link"),
        migrations.RenameModel("Link", "SeenDependency"),
    ]
