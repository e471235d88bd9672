from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("active", "0003_attempts_and_suspensions")]

    operations = [
        migrations.RemoveField("action", "claim"),
        migrations.RenameField("action", "claimed_at", "started_at"),
    ]
