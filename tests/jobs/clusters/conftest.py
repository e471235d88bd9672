def pytest_itemcollected(item):
    """Repeat this folder's tests on PostgreSQL, because the app is mostly queries and locks."""
    item.add_marker("also_on_postgresql")
