"""The Python host of custom modules. The agent runs this folder as a zip file."""

from mangrove_host.requests import main

main()
