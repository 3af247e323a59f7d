EXTENSION = mcpsql
EXTVERSION = 0.1

MODULE_big = mcpsql
SOURCES = $(sort $(wildcard src/*.c src/*/*.c src/*/*/*.c))
OBJS = $(SOURCES:.c=.o)
DATA_built = mcpsql--$(EXTVERSION).sql
REGRESS = $(sort $(basename $(notdir $(wildcard sql/*.sql))))
EXTRA_CLEAN = $(OBJS:.o=.d)

PG_CPPFLAGS = -Isrc -MMD -MP -DMCP_VERSION='"$(EXTVERSION)"'
SHLIB_LINK = -lmicrohttpd -ljansson -lcrypto

# Nothing here is worth inlining into JIT-compiled queries.
override with_llvm = no

PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)

$(DATA_built): $(sort $(wildcard sql/install/*.sql))
	cat $^ > $@

-include $(OBJS:.o=.d)
