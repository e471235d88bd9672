"""The ways of signing in, and the decision whether to admit the account."""
