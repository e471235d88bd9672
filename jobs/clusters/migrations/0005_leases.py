from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("clusters", "0004_checked_accounts")]

    operations = [
        migrations.RemoveField("clusterstatus", "turn_expires_at"),
        migrations.RenameField("unfinishedwrite", "sweeps_left", "rounds_left"),
    ]
