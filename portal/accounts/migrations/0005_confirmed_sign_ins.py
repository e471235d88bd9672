import django.db.models.deletion
from django.apps.registry import Apps
from django.conf import settings
from django.db import migrations, models
from django.utils import timezone


def vouch_for_stored_tokens(apps: Apps, schema_editor: object) -> None:
    """Their owners have had no reason to sign in, so the time until a pause starts now."""
    apps.get_model("accounts", "ApiToken").objects.update(vouched_at=timezone.now())


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0004_outcomes_of_earlier_events"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddField(
            model_name="apitoken",
            name="vouched_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.CreateModel(
            name="Confirmation",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("issuer", models.TextField()),
                ("refresh_token", models.TextField()),
                ("lapses_at", models.DateTimeField(null=True)),
                ("asked_at", models.DateTimeField()),
                ("confirmed_at", models.DateTimeField()),
                ("refused_at", models.DateTimeField(null=True)),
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
        migrations.CreateModel(
            name="ProviderAccount",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("issuer", models.TextField()),
                ("subject", models.TextField()),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="provider_accounts",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        fields=("user", "issuer", "subject"), name="one_provider_account"
                    )
                ],
            },
        ),
        migrations.RunPython(vouch_for_stored_tokens, migrations.RunPython.noop),
    ]
