"""Watches a test runner from within its own process."""
