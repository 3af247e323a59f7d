# The development targets.  T names the tests, fuzz targets or benchmark lines
# to run; the default is all of them.

export PG_CONFIG
.PHONY: $(SUITES) $(SCRIPTED)
.NOTPARALLEL:

test:
	@$(root)/scripts/test all

test-sanitize:
	@SANITIZE=1 $(root)/scripts/test all

test-packages:
	@$(root)/scripts/package check $(T)

$(SUITES): test-%:
	@$(root)/scripts/test $* $(T)

accept soak:
	@$(root)/scripts/test $@ $(T)

bench demo fuzz lint stage:
	@$(root)/scripts/$@ $(T)

format:
	@FIX=1 $(root)/scripts/lint $(T)

dist deb:
	@$(root)/scripts/package $@

psql:
	@$(root)/scripts/cluster run sh -c \
		'echo "Serving $$MCP_URL"; psql -qc "CREATE EXTENSION mcpsql" && psql'
