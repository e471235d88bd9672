"""What surrounds the apps: settings, routes, sign-in, workers and the command line."""
