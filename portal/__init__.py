"""The shell around the apps: settings, routes, sign-in, workers and the command line."""
