from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0006_forget_typed_names"),
    ]

    operations = [
        migrations.AddField(
            model_name="apitoken",
            name="is_restored",
            field=models.BooleanField(default=False),
        ),
    ]
