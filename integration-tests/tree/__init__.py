"""Tests of whole trees of daemons."""
