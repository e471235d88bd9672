import django.db.models.deletion
import django.utils.timezone
from django.apps.registry import Apps
from django.conf import settings
from django.db import migrations, models


def check_everyone_anew(apps: Apps, schema_editor: object) -> None:
    """No login was tried for the stored identities, so each user's next request must try one."""
    identities = apps.get_model("clusters", "Identity").objects
    identities.update(used_at=models.F("checked_at"), attempted_at=None)


class Migration(migrations.Migration):
    dependencies = [
        ("clusters", "0003_private_data_and_teams"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="RefusedLogin",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("node", models.TextField()),
                ("account", models.TextField()),
                ("groups", models.JSONField(default=list)),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
        migrations.AddField(
            model_name="identity",
            name="full_name",
            field=models.TextField(default=""),
        ),
        migrations.AddField(
            model_name="identity",
            name="held_since",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="identity",
            name="home",
            field=models.TextField(default=""),
        ),
        migrations.AddField(
            model_name="identity",
            name="is_local",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="identity",
            name="marker",
            field=models.TextField(null=True),
        ),
        migrations.AddField(
            model_name="identity",
            name="missing_since",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="identity",
            name="uid",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="identity",
            name="used_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="identity",
            name="was_deleted",
            field=models.BooleanField(default=False),
        ),
        migrations.CreateModel(
            name="Retirement",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.TextField(db_index=True)),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                ("reason", models.TextField()),
                ("is_passed_over", models.BooleanField(default=False)),
                (
                    "user",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.RunPython(check_everyone_anew, migrations.RunPython.noop),
    ]
