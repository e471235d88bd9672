from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("usage", "0001_initial")]

    operations = [
        migrations.RenameField("samplingstatus", "free_at", "rest_until"),
    ]
