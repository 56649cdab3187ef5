# Sourced by the other scripts. `prepare FOLDER REQUIREMENT [CONSTRAINTS]` makes a virtual environment that holds this
# checkout, and does so again only when the dependencies change.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

find_python() {
    for name in ${PYTHON:-python3 python3.13 python3.12 python3.11 python}; do
        if "$name" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            echo "$name"
            return
        fi
    done
    echo "Keepnet needs Python 3.11 or newer. Install it, or name it in the PYTHON variable." >&2
    return 2
}

prepare() {
    local folder=$1 requirement=$2 constraints=${3:-$root/constraints.txt} python stamp
    stamp=$({ echo "$root"; cat "$root/pyproject.toml" "$constraints"; } | cksum)
    if [ "$(cat "$folder/.stamp" 2>/dev/null)" = "$stamp" ]; then return; fi
    python=$(find_python)
    echo "Setting up $folder ..." >&2
    "$python" -m venv "$folder" >&2
    "$folder/bin/python" -m pip install --quiet --disable-pip-version-check \
        --constraint "$constraints" --editable "$requirement" >&2
    echo "$stamp" >"$folder/.stamp"
}

# `install_debian PACKAGE...` installs those that are missing, and starts no service.
install_debian() {
    local missing=() sudo=""
    for package in "$@"; do
        dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q "ok installed" || missing+=("$package")
    done
    if [ ${#missing[@]} -eq 0 ]; then return; fi
    if ! command -v apt-get >/dev/null; then
        echo "Without apt-get, install these yourself: ${missing[*]}" >&2
        return
    fi
    if [ "$(id -u)" -ne 0 ]; then sudo=sudo; fi
    $sudo apt-get update -qq
    # Slim images leave out /usr/share/doc, which is where the test sites live.
    $sudo env DEBIAN_FRONTEND=noninteractive RUNLEVEL=1 apt-get install -y -qq --no-install-recommends \
        -o 'Dpkg::Options::=--path-include=/usr/share/doc/*' "${missing[@]}" >/dev/null
}

# `install_conda PACKAGE...` puts programs from conda-forge in .programs/bin.
install_conda() {
    local installer
    if [ "$(cat "$root/.programs/.stamp" 2>/dev/null)" = "$*" ]; then return; fi
    if ! installer=$(command -v micromamba || command -v mamba || command -v conda); then
        echo "Without micromamba or conda, put these from conda-forge on PATH yourself: $*" >&2
        return
    fi
    rm -rf "$root/.programs"
    "$installer" create --yes --quiet --prefix "$root/.programs" --override-channels --channel conda-forge "$@" >&2
    echo "$*" >"$root/.programs/.stamp"
}

# `install_peers` installs other people's replay tools and site generators. Their dependencies clash with ours.
install_peers() {
    local list folder viewer=replaywebpage@2.4.6
    for list in "$root"/tests/transfer/peers/*.txt "$root/tests/check/generators.txt"; do
        folder=$root/.venv-$(basename "$list" .txt)
        if cmp -s "$list" "$folder/requirements.txt"; then continue; fi
        "$(find_python)" -m venv --clear "$folder"
        "$folder/bin/python" -m pip install --quiet --disable-pip-version-check --no-compile \
            --requirement "$list" >&2
        cp "$list" "$folder/requirements.txt"
    done
    folder=$root/.venv-replaywebpage
    if [ "$(cat "$folder/.stamp" 2>/dev/null)" = "$viewer" ]; then return; fi
    command -v npm >/dev/null || install_debian npm
    mkdir -p "$folder"
    tar -xzf "$folder/$(cd "$folder" && npm pack --silent "$viewer")" -C "$folder" package/ui.js package/sw.js
    echo "$viewer" >"$folder/.stamp"
}
