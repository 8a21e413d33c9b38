"""`python -m foldseal` is the `foldseal` command."""

from foldseal.cli.app import main

main()
