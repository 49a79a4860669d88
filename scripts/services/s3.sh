#!/usr/bin/env bash
# moto's S3 server at http://127.0.0.1:9000 with the bucket `studies`. It takes any credentials.
# Needs root, iproute2 and moto[server].
source "$(dirname "$0")/common.sh"
isolate "$@"

moto_server --host 127.0.0.1 --port 9000 >"$1/moto.log" 2>&1 &
await listening 127.0.0.1 9000
AWS_EC2_METADATA_DISABLED=true python -c '
import s3fs
s3fs.S3FileSystem(endpoint_url="http://127.0.0.1:9000", key="none", secret="none").mkdir("studies")
'
serve
