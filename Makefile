EXTENSION = mcpsql
EXTVERSION = 0.1

PG_CONFIG ?= pg_config
root := $(patsubst %/,%,$(dir $(firstword $(MAKEFILE_LIST))))

# These targets install what they lack and build under build/, so they must
# work before there is a pg_config.  docs/development.md describes them.
SUITES = test-sql test-pgtap test-libpq test-client test-conformance \
	test-agents test-versions test-libmicrohttpd
SCRIPTED = demo stage psql accept test test-sanitize test-packages fuzz soak \
	bench lint format dist deb

ifneq ($(filter $(SUITES) $(SCRIPTED),$(MAKECMDGOALS)),)
include $(root)/scripts/targets.mk
else

MODULE_big = mcpsql
SOURCES = $(sort $(wildcard $(addprefix $(root)/src/,*.c */*.c */*/*.c)))
OBJS = $(SOURCES:$(root)/%.c=%.o)
DATA_built = mcpsql--$(EXTVERSION).sql
REGRESS = $(sort $(basename $(notdir $(wildcard $(root)/sql/*.sql))))
REGRESS_OPTS = --encoding=UTF8
EXTRA_CLEAN = $(OBJS:.o=.d)

PG_CPPFLAGS = -I$(root)/src -DMCP_VERSION='"$(EXTVERSION)"'
PG_CFLAGS = -std=gnu23
SHLIB_LINK = -lmicrohttpd -ljansson -lcrypto

# Nothing here is worth inlining into JIT-compiled queries.
override with_llvm = no

PGXS := $(shell $(PG_CONFIG) --pgxs)
ifeq ($(PGXS),)
$(error could not run "$(PG_CONFIG)": install PostgreSQL's server headers or set PG_CONFIG)
endif
include $(PGXS)

# Look up only sources in the checkout, never the objects of another build.
VPATH =
vpath %.c $(root)
vpath %.control $(root)

$(OBJS): %.o: %.c $(root)/Makefile
	@test "$$($(CC) -dumpversion | cut -d. -f1)" -ge 16 || \
		{ echo 'GCC 16 or later is needed: name it as in "make CC=gcc-16"' >&2; exit 1; }
	@$(MKDIR_P) $(@D)
	$(COMPILE.c) -MMD -MP -o $@ $<

# The folder is a prerequisite so that removing a part counts as a change.
$(DATA_built): $(root)/sql/install $(sort $(wildcard $(root)/sql/install/*.sql))
	cat $(filter %.sql,$^) > $@

print-%:
	@: $(info $($*))

-include $(OBJS:.o=.d)
endif
