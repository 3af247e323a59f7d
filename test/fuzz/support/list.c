/*
 * list.c
 *		Building lists of pointers under libFuzzer.
 */
#include "postgres.h"

#include "nodes/pg_list.h"

[[gnu::weak]] List *
lappend(List *list, void *datum)
{
	if (list == NIL)
	{
		list = palloc(sizeof(List));
		*list = (List) {.type = T_List,
						.max_length = 1,
						.elements = palloc(sizeof(ListCell))};
	}
	else if (list->length == list->max_length)
	{
		list->max_length *= 2;
		list->elements =
			repalloc(list->elements, list->max_length * sizeof(ListCell));
	}
	list->elements[list->length++].ptr_value = datum;
	return list;
}
