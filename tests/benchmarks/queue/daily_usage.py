# ruff: noqa: F821
"""Run in a portal's `manage shell`, with DAYS set: that many days as read from accounting.

Each day has 1,000 of 2,000 users. The real accounting is then left alone for most of an hour.
"""

import random
from datetime import timedelta

from django.db import connection
from django.utils import timezone

from jobs.pages.date_ranges import DAY, start_of, today
from jobs.usage.models import AccountedDay, AccountingStatus, DailyUsage

chance, now = random.Random(1), timezone.now()
AccountingStatus(cluster="oakley", rest_until=now + timedelta(minutes=50)).save()
AccountedDay.objects.all().delete()
DailyUsage.objects.all().delete()
for day in (today() - count * DAY for count in range(DAYS)):
    when = {"cluster": "oakley", "day": day}
    AccountedDay.objects.create(**when, start=start_of(day), is_everyones=True, read_at=now)
    DailyUsage.objects.bulk_create(
        DailyUsage(
            **when,
            **{"user": f"user{person}", "group": "users", "account": f"project{person % 400}"},
            **{"jobs": 10, "continued_jobs": 1, "gpu_seconds": chance.randrange(9999)},
            core_seconds=chance.randrange(10**9 // (person + 1)),
        )
        for person in chance.sample(range(2000), 1000)
    )
if connection.vendor == "postgresql":
    with connection.cursor() as cursor:
        cursor.execute("ANALYZE usage_dailyusage")
