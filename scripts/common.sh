# shellcheck shell=bash disable=SC2034
# Sourced by every script: paths, and helpers that several of them need.

set -euo pipefail
shopt -s nullglob inherit_errexit

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
tools=${TOOLS_DIR:-/var/tmp/mcpsql-tools}

# By full path where it exists, since a cluster puts its own programs on PATH.
PG_CONFIG=${PG_CONFIG:-pg_config}
PG_CONFIG=$(command -v "$PG_CONFIG" || echo "$PG_CONFIG")
export PG_CONFIG

# What the calling make was told is in the environment; its flags are not ours.
unset MAKEFLAGS MFLAGS MAKELEVEL

die() {
	echo "${0##*/}: $*" >&2
	exit 1
}

pg_major() {
	"$PG_CONFIG" --version | sed -E 's/^PostgreSQL ([0-9]+).*/\1/'
}

build_dir() {
	echo "$root/build/$(pg_major)${SANITIZE:+-sanitize}"
}

# The server refuses to run as root, so root lends it an unprivileged user.
server_user() {
	if ((EUID == 0)); then echo nobody; else id -un; fi
}

as_server_user() {
	if ((EUID == 0)); then
		(cd / && exec setpriv --reuid nobody --regid "$(id -g nobody)" \
			--clear-groups "$@")
	else
		"$@"
	fi
}

# call_tool KEY TOOL ARGUMENTS: prints the text of the result.  The gateway may
# start a moment after the server accepts sessions, hence the retries.
call_tool() {
	jq -nc --arg name "$2" --argjson arguments "$3" \
		'{jsonrpc: "2.0", id: 1, method: "tools/call", params: {name: $name, arguments: $arguments}}' |
		curl -sS --noproxy '*' --fail-with-body --retry 5 --retry-connrefused \
			-H "Authorization: Bearer $1" -H 'Content-Type: application/json' \
			--data-binary @- "$MCP_URL" |
		jq -er '.result.content[].text'
}
