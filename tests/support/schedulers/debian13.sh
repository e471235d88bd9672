# Sourced by the scripts that run a scheduler from Debian 13's packages, beside the system's own.

# unpack_from_debian13 PREFIX PACKAGE...
# Unpacks the packages with all that they depend on, down to the C library.
unpack_from_debian13() {
    local prefix=$1 apt=$1/apt mirror file
    shift
    mkdir -p "$apt"/{lists/partial,archives/partial,empty} && : > "$apt/status"
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' 'Identifier: Packages' | sed -n 1p)
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] ${mirror:?run apt-get update first} trixie main" > "$apt/sources.list"
    local get=(apt-get -qq -o Dir::Etc::SourceList="$apt/sources.list" -o Dir::Etc::SourceParts="$apt/empty"
        -o Dir::State::Lists="$apt/lists" -o Dir::State::status="$apt/status" -o Dir::Cache="$apt")
    "${get[@]}" update
    "${get[@]}" install --download-only --no-install-recommends "$@" patchelf
    for file in "$apt"/archives/*.deb; do dpkg-deb -x "$file" "$prefix"; done
    rm -r "$apt"
}

# use_unpacked_libraries PREFIX DIRECTORIES FILE...
# Points programs and plugins at the unpacked libraries, and at those in DIRECTORIES (as in PATH).
use_unpacked_libraries() {
    local prefix=$1 libs=$1/usr/lib/x86_64-linux-gnu directories=$2 file interpreter
    local loader=$libs/ld-linux-x86-64.so.2
    shift 2
    for file; do
        [[ -f $file && ! -L $file ]] && cmp -sn4 "$file" "$loader" || continue
        [[ $file == *.so ]] && interpreter=() || interpreter=(--set-interpreter "$loader")
        "$loader" --library-path "$libs" "$prefix/usr/bin/patchelf" "${interpreter[@]}" \
            --force-rpath --set-rpath "$libs:$directories" "$file"
    done
}
