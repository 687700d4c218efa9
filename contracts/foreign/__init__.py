"""Trials that other harnesses ran, read from their own files."""
