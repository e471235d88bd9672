from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("composer", "0010_suspensions"),
    ]

    operations = [
        migrations.AddField(
            model_name="run",
            name="is_restored",
            field=models.BooleanField(default=False),
        ),
    ]
