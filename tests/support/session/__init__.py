"""The pytest plugins that choose, order and skip tests."""
