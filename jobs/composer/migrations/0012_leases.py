from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("composer", "0011_restored_runs")]

    operations = [
        migrations.RemoveField("run", "claimable_at"),
        migrations.RenameField("ondemandhome", "claimable_at", "pending_since"),
    ]
