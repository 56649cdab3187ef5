"""`python -m keepnet`."""

from keepnet.cli import main

main()
