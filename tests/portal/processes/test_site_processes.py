from django.core.cache import cache

from portal.processes import site_processes


def test_process_with_another_secret_key_than_the_last_one_warns(settings, caplog):
    cache.clear()
    for key in ("the site's", "the site's", "one of its own"):
        assert not caplog.text
        settings.SECRET_KEY = key
        site_processes._warn_if_secret_key_differs()

    assert "secret-key is not the key of the process that started before" in caplog.text
