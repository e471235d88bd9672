from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("composer", "0017_dag_rescue"),
    ]

    operations = [
        migrations.AddField(
            model_name="coderecord",
            name="copies",
            field=models.JSONField(db_default=[], default=list),
        ),
    ]
