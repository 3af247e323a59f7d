# shellcheck shell=bash disable=SC2154
# Installs what a script lacks.  Sourced after common.sh.

# Off Debian and its relatives, a missing program simply fails when it is run.
need_packages() {
	local package missing=() sudo=()
	command -v apt-get >/dev/null || return 0
	for package; do
		[[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
			missing+=("$package")
	done
	((${#missing[@]})) || return 0

	((EUID == 0)) || sudo=(sudo)
	echo "Installing ${missing[*]}" >&2
	"${sudo[@]}" apt-get update -qq >&2
	"${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
		apt-get install -qqy --no-install-recommends "${missing[@]}" >/dev/null
}

# need_program PROGRAM [PACKAGE]
need_program() {
	command -v "$1" >/dev/null || need_packages "${2:-$1}"
}

# need_version NAME MAJOR COMMAND...: the command prints the version at hand.
need_version() {
	[[ $("${@:3}" 2>/dev/null) =~ [0-9]+ ]] && ((BASH_REMATCH >= $2)) && return
	die "$1 $2 or later is needed on PATH"
}

# need_conda FOLDER SPEC: fails if the folder is absent and so is micromamba.
need_conda() {
	[[ ! -e $tools || -O $tools || $(stat -c %u "$tools") == 0 ]] ||
		die "$tools belongs to another user; set TOOLS_DIR"
	[[ ! -f $tools/$1/conda-meta/history ]] || return 0
	command -v micromamba >/dev/null || return 1
	echo "Installing $2 in $tools/$1" >&2
	(umask 022 && micromamba create -qy -p "$tools/$1" --override-channels \
		-c conda-forge "$2" >&2) || {
		rm -rf "${tools:?}/$1"
		die "could not install $2"
	}
}

# Prints the pg_config of a major version: the distribution's, or conda-forge's.
pg_config_of() {
	if [[ -f /usr/lib/postgresql/$1/lib/pgxs/src/makefiles/pgxs.mk ]]; then
		echo "/usr/lib/postgresql/$1/bin/pg_config"
	elif need_conda "pg$1" "postgresql=$1"; then
		echo "$tools/pg$1/bin/pg_config"
	else
		die "PostgreSQL $1 is needed: install it from apt.postgresql.org, or put micromamba on PATH"
	fi
}

# The compiler, our libraries, and a server with its headers.  Sets PG_CONFIG.
need_server() {
	local major
	need_version GCC 16 gcc -dumpversion
	need_packages libc6-dev perl libjansson-dev libmicrohttpd-dev libssl-dev
	if ! command -v "$PG_CONFIG" >/dev/null; then
		[[ $PG_CONFIG == pg_config ]] || die "PG_CONFIG names no program: $PG_CONFIG"
		need_packages libpq-dev
		PG_CONFIG=$(command -v pg_config) || die "pg_config is not on PATH"
	fi
	major=$(pg_major)
	if ((major < 15)); then
		echo "PostgreSQL $major is too old" >&2
		PG_CONFIG=$(pg_config_of 18)
	elif [[ $("$PG_CONFIG" --bindir) == /usr/lib/postgresql/* ]]; then
		need_packages "postgresql-$major" "postgresql-server-dev-$major"
	fi
}

# The package for any major version will do.
need_pgtap() {
	local files=(/usr/share/postgresql/*/extension/pgtap.control) majors
	need_program pg_prove libtap-parser-sourcehandler-pgtap-perl
	((${#files[@]} == 0)) || return 0
	majors=$(apt-cache search --names-only '^postgresql-[0-9]+-pgtap$' | cut -d- -f2)
	need_packages "postgresql-$(grep -x "$(pg_major)" <<<"$majors" || tail -n 1 <<<"$majors")-pgtap"
}

# need_modules FOLDER: Node.js, and what the folder's package-lock.json lists.
need_modules() {
	need_version Node.js 26 node --version
	cmp -s "$1/package-lock.json" "$1/node_modules/.installed" && return
	echo "Installing the npm packages of ${1#"$root"/}" >&2
	(cd "$1" && npm ci --ignore-scripts --no-audit --no-fund --loglevel=error >&2)
	cp "$1/package-lock.json" "$1/node_modules/.installed"
}
