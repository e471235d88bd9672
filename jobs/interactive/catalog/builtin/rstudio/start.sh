#!/bin/bash
type -P R >/dev/null || fail "R was not found. Add its module to the session."
mkdir "$private_dir/data" "$private_dir/database"
printf 'provider=sqlite\ndirectory=%s\n' "$private_dir/database" >"$private_dir/database.conf"
head -c 32 /dev/urandom | base64 >"$private_dir/cookie-key"

# rserver gives a session few of its own variables, so the job's and the modules' are put back.
rsession=$(dirname "$(realpath "$(type -P rserver)")")/rsession
{
    echo '#!/bin/bash'
    export -p
    printf 'exec %q --session-default-working-dir %q "$@"\n' "$rsession" "$PWD"
} >"$private_dir/rsession"
chmod 700 "$private_dir/rsession"

exec rserver \
    --www-socket="$socket" \
    --www-root-path="$base_url" \
    --auth-none=1 \
    --server-user="$USER" \
    --server-daemonize=0 \
    --server-set-umask=0 \
    --server-data-dir="$private_dir/data" \
    --server-pid-file="$private_dir/rserver.pid" \
    --database-config-file="$private_dir/database.conf" \
    --secure-cookie-key-file="$private_dir/cookie-key" \
    --rsession-which-r="$(type -P R)" \
    --rsession-path="$private_dir/rsession"
