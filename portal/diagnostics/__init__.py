"""The steps of `jobdeck check`, which tries the portal's parts and says what is wrong."""
