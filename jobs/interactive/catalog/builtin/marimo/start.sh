#!/bin/bash
exec marimo edit --headless --skip-update-check --host 127.0.0.1 --port "$port" \
    --base-url "${base_url%/}" --token-password-file "$token_file"
