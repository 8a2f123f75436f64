"""Turning JSON, CSV and source code into ready rows."""
