# This process, as a debugger needs.
kind: inline
