# Dask workers on this machine.
kind: local
workers: null  # one for each core
