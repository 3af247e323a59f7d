/*
 * witness.h
 *		A fingerprint of what a write did, equal for two runs that did the same.
 */
#ifndef MCP_WRITES_WITNESS_H
#define MCP_WRITES_WITNESS_H

#include "writes/capture.h"
#include "writes/origin.h"

typedef struct McpWitness McpWitness;

/* Call before the write's first change. */
extern McpWitness *mcp_witness_create(const McpKey *key, const McpWrite *write);

/*
 * Begin a statement, before it is run.  Returns the origins of its values.
 * "last" says that no other follows.
 */
extern const McpOrigin *mcp_witness_begin(McpWitness *witness,
										  const McpChange *change, bool last);
extern void mcp_witness_row(McpWitness *witness, const McpChangedRow *row);
extern void mcp_witness_end(McpWitness *witness);

/* Note the routines that a CALL or SELECT names, and its arguments. */
extern void mcp_witness_routine(McpWitness *witness, Query *query);

/* "indirect" is the result of mcp_tally_finish(). */
extern McpDigest mcp_witness_finish(McpWitness *witness, List *indirect);

#endif
