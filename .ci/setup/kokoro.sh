# The voices come from an npm package. Debian's npm would clash with a Node.js that is already installed.
if ! command -v npm >/dev/null; then
    as_root=$([ "$(id -u)" = 0 ] || echo sudo)
    $as_root apt-get update -q
    $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends \
        -o APT::Keep-Downloaded-Packages=false npm
fi
