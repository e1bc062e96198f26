"""Summaries, tables, sentences and plots."""
