"""The steps of `jobdeck check`, which tests the portal's parts and says what is wrong."""
