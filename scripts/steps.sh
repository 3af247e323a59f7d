# shellcheck shell=bash
# Runs steps to the end and totals their tests.  Sourced after common.sh.

passed=0 failed=0 skipped=0
failed_steps=()

# Reads the output of pg_regress, prove, node:test and our own scripts.
count_results() {
	awk '
		/^ok / || /\.\.\. ok +[0-9]+ ms$/ { passed++ }
		/^not ok / || /\.\.\. FAILED / { failed++ }
		/^Files=[0-9]+, Tests=/ { passed += substr($2, 7) }
		/ Tests: [0-9]+ Failed: [0-9]+\)$/ { passed -= $NF; failed += $NF }
		/^ℹ pass / { passed += $3 }
		/^ℹ (fail|cancelled) / { failed += $3 }
		/^ℹ skipped / { skipped += $3 }
		END { print passed + 0, failed + 0, skipped + 0 }'
}

# step TITLE COMMAND...: a step that reports no tests counts as one.
step() {
	local title=$1 log started=$SECONDS status=0 p f s
	shift
	log=$(mktemp)
	echo "=== $title"
	"$@" 2>&1 | tee "$log" || status=1
	read -r p f s < <(count_results <"$log")
	rm "$log"
	if ((status)); then
		failed_steps+=("$title")
		((f)) || f=1
	elif ((p + s == 0)); then
		p=1
	fi
	passed=$((passed + p)) failed=$((failed + f)) skipped=$((skipped + s))
	echo "--- $title took $((SECONDS - started)) s"
}

finish_steps() {
	local title
	for title in "${failed_steps[@]}"; do echo "FAILED: $title"; done
	((skipped == 0)) || echo "Skipped tests: $skipped"
	echo "$passed passed, $failed failed"
	((failed == 0))
}
