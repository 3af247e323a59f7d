# The development targets.  T names the tests, fuzz targets or benchmark lines
# to run; the default is all of them.

export PG_CONFIG
.PHONY: $(SUITES) $(SCRIPTED)
.NOTPARALLEL:

$(SUITES): test-%:
	@$(root)/scripts/test $* $(T)

accept:
	@$(root)/scripts/test accept $(T)

stage fuzz:
	@$(root)/scripts/$@ $(T)

psql:
	@$(root)/scripts/cluster run sh -c \
		'echo "Serving $$MCP_URL"; psql -qc "CREATE EXTENSION mcpsql" && psql'
