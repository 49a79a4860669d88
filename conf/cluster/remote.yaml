# A Dask scheduler that is already running.
kind: remote
address: null  # such as tls://node1:8786
ca_file: null  # for TLS: PEM files of the authority,
cert: null     # of this client,
key: null      # and of its key
timeout: 5     # seconds to wait for the scheduler
