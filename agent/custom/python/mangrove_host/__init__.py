"""Runs modules and templates that were written for Salt, on behalf of a Mangrove agent."""
