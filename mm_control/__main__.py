"""`python -m mm_control` is `mm`."""

from mm_control.cli import main

main()
