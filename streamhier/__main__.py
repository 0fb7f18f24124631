"""`python -m streamhier`."""

from streamhier.cli.app import main

main()
