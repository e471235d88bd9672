from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("composer", "0008_fill_in_tasks")]

    operations = [migrations.RemoveField("run", "only_tasks")]
